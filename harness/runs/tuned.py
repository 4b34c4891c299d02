"""Which tuned kernel, and which of its variants, a device gets for a problem."""

import math
from functools import cache

from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.devices import Device
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case, Values
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.ops.convolution import convolution
from pitchspec.harness.subjects.kernel.load import load_kernels

_STEMS = {"convolution": "convolution", "reorder": "reorder", "index_select": "gather"}


def tuned_plan(device: Device, case: Case) -> Plan:
    """The case, worked out for the kernel that suits the device. Raises `NotTaken` if that does not take it."""
    on_gpu = device.kind == "gpu"
    name = f"tuned_{_STEMS[case.op]}_{'gpu' if on_gpu else 'cpu'}"
    if case.op == convolution.name:
        values = {key: setting.default for key, setting in convolution.settings.items()} | dict(case.settings)
        tile = (_gpu_tile if on_gpu else _cpu_tile)(device, values)
        case = Case(case.op, (*case.settings, *((f"D.{macro}", size) for macro, size in tile.items())))
    space = next((space for space in _variants(name) if space.names_variant(case)), None)
    if space is None:
        raise NotTaken(f"{name} has no variant for these layouts and types")
    plan = space.read(case)
    if math.prod(plan.dispatches[0].local_size or ()) > device.max_group:
        raise NotTaken(f"{name} needs larger work-groups than the device's {device.max_group}")
    return plan


@cache
def _variants(name: str) -> list[CaseSpace]:
    return [CaseSpace(kernel) for kernel in load_kernels(KERNEL_FOLDER / f"{name}.cl", name=name)]


def _cpu_tile(device: Device, v: Values) -> dict[str, int]:
    """The sums of 32 features fit the registers only if a register holds 16."""
    fills_32 = v["o"] > 16 if v["groups"] == 1 else v["o"] % 32 == 0
    return {"TILE_F": 32 if device.vector_width >= 16 and fills_32 else 16}


def _gpu_tile(device: Device, v: Values) -> dict[str, int]:
    """Large shares for each work-item read least, but need enough tiles to keep every compute unit busy."""
    tiles = math.ceil(v["b"] * v["y"] * v["x"] / 64) * math.ceil(v["groups"] * v["o"] / 64)
    return {
        "TILE_X": 64 if tiles >= 2 * device.compute_units else 32,
        "ITEM_F": 8 if tiles >= 5 * device.compute_units else 4,
    }
