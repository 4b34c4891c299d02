"""Which device to use."""

from collections.abc import Sequence
from typing import get_args

from pitchspec.device.backend import Device, Origin
from pitchspec.device.errors import CannotCheck

_NO_DEVICE = (
    "no OpenCL device was found, and one comes with pitchspec only on x86-64 with glibc. Run `pitchspec setup`, or "
    "install a runtime (on Debian or Ubuntu: apt install pocl-opencl-icd; on Alpine: apk add pocl). "
    "If OCL_ICD_VENDORS is set, it must name the folder that holds an .icd file"
)


def choose(devices: Sequence[Device], wanted: str | None) -> Device:
    """The best device that `wanted` fits: part of a name, or `platform[:device]` by number or part of a name."""
    if wanted and wanted.strip():
        fitting = [device for device in devices if _fits(device, wanted.strip().lower())]
        if not fitting:
            listed = "".join(f"\n  {':'.join(map(str, device.position))}  {device.label}" for device in devices)
            raise CannotCheck(f"no device matches {wanted!r}; " + (f"there are:{listed}" if devices else _NO_DEVICE))
    elif not (fitting := list(devices)):
        raise CannotCheck(_NO_DEVICE)
    return min(fitting, key=lambda device: (device.kind != "gpu", get_args(Origin).index(device.origin)))


def _fits(device: Device, wanted: str) -> bool:
    names = f"{device.platform} {device.runtime}".lower(), device.name.lower()
    if not wanted.isdecimal() and (wanted == device.kind or wanted in f"{names[0]} {device.label.lower()}"):
        return True
    parts = wanted.split(":", 1)
    return all(
        part == str(number) if part.isdecimal() else part in name
        for part, number, name in zip(parts, device.position, names, strict=False)
    )
