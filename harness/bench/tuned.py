"""Which tuned kernel, and which of its variants, a device gets for a problem."""

import math
from contextlib import suppress
from functools import cache

from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.backend import Device
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case, Values
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.ops.convolution import convolution
from pitchspec.harness.subjects.kernel.load import load_kernels

Tile = dict[str, int]
"""The defines that pick a variant."""

_MOVES = {"reorder": "reorder", "index_select": "gather"}


def tuned_plan(device: Device, case: Case) -> Plan:
    """The case, worked out for the first kernel that suits the device and takes it. Raises `NotTaken` if none does."""
    *special, general = _candidates(device, case)
    for stem, tile in special:
        with suppress(NotTaken):
            return _plan(device, case, stem, tile)
    return _plan(device, case, *general)


def _candidates(device: Device, case: Case) -> list[tuple[str, Tile]]:
    if case.op != convolution.name:
        if case.op not in _MOVES:
            raise NotTaken(f"there is no tuned kernel for {case.op}")
        return [(_MOVES[case.op], {})]
    v = {key: setting.default for key, setting in convolution.settings.items()} | dict(case.settings)
    depthwise: list[tuple[str, Tile]] = [("depthwise", {})] if v["groups"] != 1 else []
    if device.kind == "gpu":
        return [*depthwise, ("winograd", _winograd_tile(device, v)), ("convolution", _gpu_tile(device, v))]
    return [*depthwise, *((stem, _cpu_tile(device, v)) for stem in ("winograd", "convolution"))]


def _plan(device: Device, case: Case, stem: str, tile: Tile) -> Plan:
    name = f"tuned_{stem}_{'gpu' if device.kind == 'gpu' else 'cpu'}"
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


def _cpu_tile(device: Device, v: Values) -> Tile:
    """The sums of 32 features fit the registers only if a register holds 16."""
    fills_32 = v["o"] > 16 if v["groups"] == 1 else v["o"] % 32 == 0
    return {"TILE_F": 32 if device.vector_width >= 16 and fills_32 else 16}


def _winograd_tile(device: Device, v: Values) -> Tile:
    """The one that leaves the busiest compute unit least to do. A step's fetching costs as much as one more pair."""
    pairs, slabs = v["b"] * v["y"] * math.ceil(v["x"] / 2), math.ceil(v["o"] / 64)
    rounds = {size: math.ceil(math.ceil(pairs / (8 * size)) * slabs / device.compute_units) for size in (8, 7, 6)}
    return {"ITEM_X": min(rounds, key=lambda size: rounds[size] * (size + 1))}


def _gpu_tile(device: Device, v: Values) -> Tile:
    """Large shares for each work-item read least, but need enough tiles to keep every compute unit busy."""
    tiles = math.ceil(v["b"] * v["y"] * v["x"] / 64) * math.ceil(v["groups"] * v["o"] / 64)
    return {
        "TILE_X": 64 if tiles >= 2 * device.compute_units else 32,
        "ITEM_F": 8 if tiles >= 5 * device.compute_units else 4,
    }
