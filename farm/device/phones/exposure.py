"""Whether a phone's automation server can be reached over the network.

It listens on every interface and asks for no password. Its only option is the port, and without
root Android has no firewall for the shell's user. So the network must keep others out.
"""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address

PORT = 9008
LISTINGS = ("ip -o addr", "ifconfig")
MEND = (
    "Put the phones on a Wi-Fi network that keeps its devices apart and away from yours, such as "
    "a guest network with client isolation, or on mobile data. Connect them to this host by USB"
)

# A phone that saves power can take a second to answer its first packet.
_WAIT_S = 2.0
_ADDRESS = re.compile(r"\binet6? (?:addr: ?)?([0-9a-f.:]+)")
_OWN = ("127.0.0.1", "::1")
_MOST = 16


def addresses_in(listings: Iterable[str]) -> list[str] | None:
    """Those that another machine could use, from the first listing that has any address at all."""
    for listed in filter(None, map(_ADDRESS.findall, listings)):
        # One of IPv6's link-local addresses would need the name of this host's interface.
        return [one for one in listed if one not in _OWN and not one.startswith("fe80:")][:_MOST]
    return None


def reachable(addresses: list[str]) -> list[str]:
    with ThreadPoolExecutor(_MOST) as threads:
        answers = zip(addresses, threads.map(_answers, addresses), strict=True)
        return [address for address, answered in answers if answered]


def _answers(address: str) -> bool:
    """A connection alone proves nothing: a gateway may accept every one."""
    with (
        suppress(OSError, HTTPException, ValueError),
        # Parsed first, so that nothing a phone prints is looked up as a name.
        closing(HTTPConnection(str(ip_address(address)), PORT, _WAIT_S)) as connection,
    ):
        connection.request("GET", "/ping")
        return connection.getresponse().read(4) == b"pong"
    return False
