"""This host's NVIDIA card and its driver, found without loading torch."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

_DRIVER = Path("/proc/driver/nvidia/version")
_PCI = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
# From NVIDIA's "CUDA Compatibility", by CUDA's major version.
_OLDEST_DRIVER = {"11": "450.80", "12": "525.60", "13": "580.65"}


def installed_driver() -> str | None:
    """The driver's version. Empty for a card with no driver that works, and None for no card."""
    said = ""
    with suppress(OSError):
        said = _DRIVER.read_text(errors="replace")
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        said = (
            said or subprocess.check_output(query, timeout=10, stderr=subprocess.DEVNULL).decode()
        )
    if version := re.search(r"\b\d{3}\.\d+(?:\.\d+)?", said):
        return version[0]
    return "" if said or any(map(_is_nvidia_card, _PCI.glob("*"))) else None


def driver_needed(cuda: str) -> str:
    oldest = _OLDEST_DRIVER.get(cuda.partition(".")[0])
    return f"driver {oldest} or later" if oldest else "a newer driver"


def _is_nvidia_card(device: Path) -> bool:
    with suppress(OSError):
        vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
        return vendor.strip() == _NVIDIA and kind.startswith(_DISPLAY_CLASS)
    return False
