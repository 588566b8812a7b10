"""An adb server's address, as users write it."""

import re


def host_and_port(address: str) -> str:
    """Raises ValueError for anything else."""
    match = re.fullmatch(r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*:(\d{1,5})", address)
    if not match or not 0 < int(match[2]) < 65536:
        raise ValueError(f"should be a host and port such as 127.0.0.1:5037, not '{address}'.")
    return address
