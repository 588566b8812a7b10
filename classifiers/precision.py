"""The precision in which the text models multiply, and which one a host is quickest in.

Every precision works on every host, so a run keeps its own wherever it goes on.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

Precision = Literal["auto", "float32", "bfloat16", "float16"]

CPU_INFO = Path("/proc/cpuinfo")


def has_bfloat16() -> bool:
    """Whether this processor has instructions for bfloat16. Those with AMX have these too."""
    with suppress(OSError):
        return "avx512_bf16" in CPU_INFO.read_text("ascii", "replace").split()
    return False


def settled(precision: Precision | None, device: str) -> Precision:
    """`auto` is the quickest on this host. None is the device's usual one."""
    if precision and precision != "auto":
        return precision
    if device != "cpu":
        return "float16"
    return "bfloat16" if precision and has_bfloat16() else "float32"
