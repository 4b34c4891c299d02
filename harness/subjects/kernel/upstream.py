"""What `like: NAME` stands for: an upstream kernel's header entries, and the grid that its host would work out."""

import itertools
from collections.abc import Sequence

from pitchspec.device.build.tensor_macros import SIZE_STEMS, Constants
from pitchspec.harness.model.op import Setting
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.ops.index_select import axes_of
from pitchspec.reference import SpecError, Tensor
from pitchspec.reference.selection import grids
from pitchspec.reference.selection.kernels import KERNELS
from pitchspec.reference.selection.problems import DATA_AXES

from .plan import HostRules


def _grid(size: Sequence[int], local: Sequence[int] | None = None) -> Constants:
    sizes = {"GLOBAL": size, "LOCAL": local or grids.default_local_size(size)}
    return {f"HOST_{name}_{axis}": n for name, extents in sizes.items() for axis, n in enumerate(extents)}


def _with_four_axes(output: Tensor) -> Tensor:
    """The grids count b, f, y and x; a 1-D output has one row."""
    return output if output.axes == DATA_AXES else Tensor("bfyx", output.sizes)


def _reference(plan: Plan) -> Constants:
    return _grid(grids.reference_size(_with_four_axes(plan.tensors["output"]), plan.presentation.launches or 1))


def _index_select(plan: Plan) -> Constants:
    return _grid(grids.index_select_size(plan.tensors["output"].sizes, axes_of(plan.values)))


def _blocked(plan: Plan) -> Constants:
    """A case that the host refuses gets stand-ins, so that the search can avoid it."""
    try:
        grid = grids.blocked_grid(_with_four_axes(plan.tensors["output"]), plan.values["compute_units"])
    except SpecError:
        blocks = {f"OUT_BLOCK_{side.upper()}": "0" for side in grids.Block._fields}
        return {**blocks, **_grid((1, 1, 1)), "HOST_ACCEPTS": 0}
    accepts = int(grid.weights_layout == plan.tensors["weights"].layout)
    blocks = {name: str(size) for name, size in grid.constants.items()}
    return {**blocks, **_grid(grid.global_size, grid.local_size), "HOST_ACCEPTS": accepts}


def _same_extent(features: frozenset[str]) -> str:
    """Zeros after the input come about only through an imposed output size (K4)."""
    return "1" if "output_size" in features else "INPUT0_SIZE_X == OUTPUT_SIZE_X && INPUT0_SIZE_Y == OUTPUT_SIZE_Y"


def _dense(features: frozenset[str]) -> str:
    """clDNN's own host gives its index_select no padding, except after the outermost axis, where it moves nothing."""
    outermost = {("AFTER", "b"): "BFYX", ("AFTER", "y"): "YXFB"}
    conditions = []
    for prefix, side, axis in itertools.product(("INPUT0", "INPUT1", "OUTPUT"), ("BEFORE", "AFTER"), "bfyx"):
        excuse = f" || {prefix}_LAYOUT_{outermost[side, axis]}" if (side, axis) in outermost else ""
        conditions.append(f"({prefix}_PAD_{side}_{SIZE_STEMS[axis]} == 0{excuse})")
    return " && ".join(conditions) if "dense_gather" in features else "1"


_GRID = {f"{name}_size": ", ".join(f"HOST_{name.upper()}_{axis}" for axis in range(3)) for name in ("global", "local")}
_POINTWISE = (
    "FILTER_SIZE_X == 1 && FILTER_SIZE_Y == 1 && STRIDE_SIZE_X == 1 && STRIDE_SIZE_Y == 1 && PADDING_SIZE_X == 0"
    " && PADDING_SIZE_Y == 0 && DILATION_SIZE_X == 1 && DILATION_SIZE_Y == 1 && FILTER_ARRAY_NUM == 1"
    " && (OUTPUT_SIZE_X == 7 || OUTPUT_SIZE_X == 14 || OUTPUT_SIZE_X == 28 || OUTPUT_SIZE_X == 56)"
    " && OUTPUT_FEATURE_NUM % 64 == 0 && (OUTPUT_SIZE_X != 28 || OUTPUT_SIZE_Y % 2 == 0)"
    " && HOST_ACCEPTS"
)
_OF_BLOCKS = frozenset(
    ["HOST_ACCEPTS", *_grid((1, 1, 1)), *(f"OUT_BLOCK_{side.upper()}" for side in grids.Block._fields)]
)
_COMPUTE_UNITS = Setting((24, 1, 1, 2, 4, 72), about="of the device that the host chooses the block for")

UPSTREAM: dict[str, tuple[dict[str, str], HostRules]] = {
    "convolution_gpu_bfyx_ref": ({"op": "convolution", **_GRID}, HostRules(_reference)),
    "convolution_gpu_yxfb_ref": ({"op": "convolution", "layouts": "input0=yxfb", **_GRID}, HostRules(_reference)),
    "convolution_gpu_bfyx_1x1_opt": (
        {
            "op": "convolution",
            "layouts": "weights=os_iyx_osv16|os_iyx_osv32|os_iyx_osv64",
            "precondition": _POINTWISE,
            "sub_group_size": str(grids.LANES),
            **_GRID,
        },
        HostRules(_blocked, {"compute_units": _COMPUTE_UNITS}, _same_extent, _OF_BLOCKS),
    ),
    "index_select_gpu_ref": ({"op": "index_select", **_GRID}, HostRules(_index_select, requires=_dense)),
}

_FEATURES = {"bias per output": "per_output_bias", "split": "split", "depthwise": "depthwise"}
_OF_EVERY_HOST = {"convolution": ["activations", "input_offset", "output_size"], "index_select": ["axes", "reverse"]}


def declared_by_host(name: str) -> dict[str, str]:
    """The header entries for every type and feature that upstream's host lets this kernel be given."""
    abilities = next(kernel.abilities for kernel in KERNELS if kernel.name == name)
    features = [*_OF_EVERY_HOST[UPSTREAM[name][0]["op"]], *filter(None, map(_FEATURES.get, abilities.flags))]
    layouts = {"layouts": f"input0={'|'.join(abilities.layouts)}"}
    return {"dtypes": f"input0={'|'.join(abilities.types)}", "features": " ".join(features), **layouts}
