"""The GPU that a host believes in. Those that come with pitchspec are the files in `gpus`."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

from pitchspec.device.emulate import qualcomm
from pitchspec.device.emulate.emulation import EXTENSIONS
from pitchspec.device.errors import CannotCheck
from pitchspec.device.sanitizer import abi, toolchain
from pitchspec.device.source.files import read_text
from pitchspec.reference.errors import unknown

DEFAULT = "intel"
_FOLDER = Path(__file__).with_name("gpus")
_ALWAYS = (
    "cl_khr_byte_addressable_store",
    *(f"cl_khr_{space}_int32_{level}_atomics" for space in ("global", "local") for level in ("base", "extended")),
)
"""These have been part of OpenCL since 1.1."""
OFFERED = frozenset((*toolchain.EXTENSIONS, *toolchain.OTHER_EXTENSIONS, "cl_khr_image2d_from_buffer"))
MAX_MEMORY = abi.ARENA_BYTES // 2


@dataclass(frozen=True, kw_only=True, eq=False)
class StandIn:
    name: str = "pitchspec stand-in"
    source: str = ""
    """Where its figures come from."""
    platform: str = "pitchspec"
    vendor: str = "pitchspec"
    vendor_id: int = 0
    version: str = "OpenCL 3.0 pitchspec"
    driver: str = "1.0"
    extensions: Sequence[str] = (*EXTENSIONS, "cl_khr_fp64")
    compute_units: int = 24
    lanes: int = 32
    """The width of the sub-groups of a kernel that asks for none."""
    widths: Sequence[int] = (8, 16, 32)
    """The other widths that a kernel may ask for."""
    max_group: int = 256
    local_memory: int = 2**15
    global_memory: int = 2**32
    max_allocation: int = 2**30
    max_constant_buffer: int = 2**30
    max_parameters: int = 2048
    """The bytes of all a kernel's arguments."""
    alignment: int = 128
    """That of a sub-buffer's start, in bytes."""
    image_2d: int = 16384
    image_3d: Sequence[int] = (16384, 16384, 2048)
    image_buffer: int = 2**27
    image_layers: int = 2048
    image_alignment: int = 4
    """That of the rows of a 2-D image over a buffer, in pixels."""
    out_of_order: bool = True
    empty_buffers: bool = False
    """Whether a buffer may have no bytes, as a host may expect that would use unified shared memory on the real GPU."""
    answers: Mapping[int, bytes] = field(default_factory=dict)
    """The answers to other queries of `clGetDeviceInfo`."""
    macros: Mapping[str, str] = field(default_factory=dict)
    """Macros for built-in functions whose results OpenCL leaves to the GPU. A key includes any parameters."""
    refused: Sequence[str] = ()
    """A build with one of these options or kernels fails. It is a host's probe for what the stand-in lacks."""

    @property
    def all_extensions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*_ALWAYS, *self.extensions)))

    @property
    def all_macros(self) -> dict[str, str]:
        return {**(qualcomm.MACROS if qualcomm.EXTENSION in self.extensions else {}), **self.macros}

    @property
    def opencl(self) -> tuple[int, int]:
        return int(self.version[7]), int(self.version[9])


def built_in_gpus() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


@cache
def find_gpu(name: str) -> StandIn:
    """Reads a stand-in that comes with pitchspec, or a user's file."""
    if name.strip().lower() in built_in_gpus():
        return StandIn(**_settings(_FOLDER / f"{name.strip().lower()}.toml"))
    if not os.path.isfile(name):
        raise CannotCheck(f"{unknown('GPU', name, built_in_gpus())}; a file of your own may be named too")
    gpu = StandIn(**_settings(Path(name)))
    if trouble := _trouble(gpu):
        raise CannotCheck(f"{name}: {trouble}")
    return gpu


def _settings(path: Path) -> dict[str, Any]:
    try:
        table = {key.lower().replace("-", "_"): value for key, value in tomllib.loads(read_text(path)).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CannotCheck(f"{path}: {error}") from None
    defaults = {each.name: each.default for each in fields(StandIn) if isinstance(each.default, str | int | tuple)}
    for key, value in table.items():
        if key not in (*defaults, "like"):
            raise CannotCheck(f"{path}: {unknown('key', key, [*defaults, 'like'])}")
        usual = defaults.get(key, "")
        kind, values = (type((*usual, "")[0]), value) if isinstance(usual, tuple) else (type(usual), [value])
        least = int(key != "vendor_id")
        if not isinstance(values, list) or any(type(v) is not kind or (type(v) is int and v < least) for v in values):
            raise CannotCheck(f"{path}: {key} cannot be {value!r}")
    if (like := table.pop("like", "").lower()) and like not in built_in_gpus():
        raise CannotCheck(f"{path}: like: {unknown('GPU', like, built_in_gpus())}")
    return (_settings(_FOLDER / f"{like}.toml") if like else {}) | table


def _trouble(gpu: StandIn) -> str:
    """Says what a user's stand-in promises that cannot be kept."""
    if strange := sorted(set(gpu.extensions) - OFFERED):
        return f"a stand-in cannot offer {strange[0]}, but only {', '.join(sorted(OFFERED))}"
    if f"{gpu.version} "[:11] not in (f"OpenCL {version} " for version in ("1.2", "2.0", "2.1", "3.0")):
        return "version begins with OpenCL 1.2, 2.0, 2.1 or 3.0"
    if len(gpu.image_3d) != 3:
        return "image_3d has a width, a height and a depth"
    if gpu.alignment % 128:
        return "alignment is a multiple of 128 bytes, as OpenCL demands"
    most = dict.fromkeys(("vendor_id", "compute_units", "alignment", "image_alignment"), 2**28)
    most |= {"max_group": abi.MAX_GROUP, "global_memory": MAX_MEMORY, "max_allocation": gpu.global_memory}
    if max(gpu.lanes, *gpu.widths, 1) > abi.MAX_LANES:
        return f"a sub-group may have at most {abi.MAX_LANES} lanes"
    return next((f"{key} may be at most {limit}" for key, limit in most.items() if getattr(gpu, key) > limit), "")
