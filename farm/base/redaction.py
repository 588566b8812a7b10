"""Keeping passwords, tokens and secret addresses out of errors, logs and declarations."""

import os
import re
from typing import Any

HIDDEN = "…"

# A path that was meant as an address has lost one slash.
_ADDRESS = re.compile(
    r"""(?i)\b(?P<scheme>[a-z][a-z0-9+]{1,20}://|https?:/)(?P<rest>\S*[^\s'".,;:)])"""
)
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(?=[/?#]|$)")
_LOGIN = re.compile(r"""(?<![^\s'"=(])[\w.%-]{1,100}:[^\s@]{1,200}@(?=\w)""")
_SECRET_NAME = r"(?:password|passwd|secret|token|api_?key|access_?key|webhook)"
_SECRET_VARIABLE = re.compile(rf"(?i).*(?:{_SECRET_NAME}|(?<!no_)proxy)")
_SHORTEST_SECRET = 8
# A value that begins with { or $ is filled in by a program.
_CREDENTIAL = re.compile(
    r"(?i)(?<=://)(?:[^\s/@{$:]*:[^\s/@{$]+|[\w-]{16,})(?=@)"
    rf"|(?P<key>[?&]\w{{0,30}}(?:{_SECRET_NAME}|sig|signature)=)[\w%.~+/=-]{{6,}}"
    r"|(?P<hook>hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"
)


def redacted(message: str) -> str:
    """An error's text, with no more of an address than its host, and no secret variable's value."""
    message = _LOGIN.sub(f"{HIDDEN}@", _ADDRESS.sub(_host_alone, message))
    for name in filter(_SECRET_VARIABLE.fullmatch, os.environ):
        if len(value := os.environ[name].strip()) >= _SHORTEST_SECRET:
            message = message.replace(value, f"${name}")
    return message


def _host_alone(address: re.Match[str]) -> str:
    """Any part but a web server's name may be the secret, as in a webhook or an ntfy topic."""
    scheme, rest = address["scheme"], address["rest"]
    host = _HOST.match(rest) if scheme.casefold().startswith("http") and "@" not in rest else None
    if host is None:
        return scheme + HIDDEN
    return address[0] if host[0] == rest.rstrip("/") else f"{scheme}{host[0]}/{HIDDEN}"


def without_credentials(value: Any, place: tuple[str, ...] = ()) -> Any:
    """A campaign's JSON without logins and tokens in addresses, or among a class's settings.

    Other addresses stay whole, since a preregistration is cited by one.
    """
    if isinstance(value, dict):
        return {key: without_credentials(part, (*place, key)) for key, part in value.items()}
    if isinstance(value, list):
        return [without_credentials(part, place) for part in value]
    if not isinstance(value, str):
        return value
    in_settings = place[:1] in (("arms",), ("classifier",)) and place[2:3] == ("settings",)
    if in_settings and re.fullmatch(rf"(?i).*{_SECRET_NAME}", place[-1]):
        return value if value.startswith("$") else value and HIDDEN
    return _CREDENTIAL.sub(rf"\g<key>\g<hook>{HIDDEN}", value)
