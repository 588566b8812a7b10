"""The address of a judge's server."""

import re
from urllib.parse import urlsplit

KEY_VARIABLE = "FEEDAUDIT_JUDGE_API_KEY"
"""Our own, because an OPENAI_API_KEY is meant for one company, and not for any server."""

_EXAMPLE = "must be a whole address, which begins with http or https and usually ends in /v1."


def server_address(text: str) -> str:
    """The address in its usual form. A ValueError never repeats it, since it may hold a secret."""
    if set("@?#") & set(text):
        raise ValueError(
            "must hold no password, no ? and no #. Put a key in the variable "
            "FEEDAUDIT_JUDGE_API_KEY."
        )
    try:
        parts = urlsplit(address := text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise ValueError(_EXAMPLE) from None
    if not (usable and re.fullmatch(r"[!-\[\]-~]+", address)):
        raise ValueError(_EXAMPLE)
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")
