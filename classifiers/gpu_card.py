"""This host's NVIDIA card and its driver, found without loading torch."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

_DRIVER = Path("/proc/driver/nvidia/version")
_UVM = Path("/dev/nvidia-uvm")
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


def driver_problem(driver: str | None, cuda: str) -> str:
    """Why a torch that is built for this CUDA finds no card, and then what to do."""
    oldest = _OLDEST_DRIVER.get(cuda.partition(".")[0])
    if not driver or (oldest and _numbers(driver) < _numbers(oldest)):
        needed = f"driver {oldest} or later" if oldest else "a driver"
        installed = f"this host has {driver}" if driver else "none is loaded here"
        return (
            f"this torch is built for CUDA {cuda}, which needs {needed}, and {installed}. Install "
            "such a driver, or a build of torch that suits the one you have"
        )
    if not _UVM.exists():
        # CUDA makes it with a setuid program, which a service with NoNewPrivileges cannot use.
        return (
            f"CUDA needs {_UVM}, which is missing. As root, run `nvidia-modprobe -u -c 0` after "
            "each boot, as the units in deploy/systemd do"
        )
    if not os.access(_UVM, os.R_OK | os.W_OK):
        return f"this user may not open {_UVM}. Add the user to the group of that file"
    return (
        f"CUDA {cuda} does not start with driver {driver}. See what `nvidia-smi` says, and reboot "
        "if the driver was updated"
    )


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _is_nvidia_card(device: Path) -> bool:
    with suppress(OSError):
        vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
        return vendor.strip() == _NVIDIA and kind.startswith(_DISPLAY_CLASS)
    return False
