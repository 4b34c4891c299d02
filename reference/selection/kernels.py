"""The clDNN kernels that are specified: what each declares, what it validates, and where upstream's goes wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..errors import SpecError
from .abilities import Abilities
from .grids import SUB_GROUPS, Block, Grid, blocked_grid, index_select_grid, reference_grid
from .problems import Convolution, Hardware, IndexSelect

P = TypeVar("P", Convolution, IndexSelect)


@dataclass(frozen=True)
class Kernel(Generic[P]):
    name: str
    solves: type[P]
    rank: int | None
    """From 1, the best, to 9. A fallback has none."""
    abilities: Abilities
    grid: Callable[[P, Hardware], Grid]
    """Raises for a problem that the kernel's own validation refuses."""
    errata: Callable[[P, Grid], dict[str, bool]] = lambda problem, grid: {}
    """Whether the problem meets each defect of upstream's kernel."""


def check_axis_list(problem: IndexSelect) -> None:
    """The checks that upstream's index_select lacks (K6, K7)."""
    axes = list(problem.axes)
    if not axes or len(set(axes)) < len(axes):
        raise SpecError("select.axes", f"{axes} must name some of b, f, y, x, each once")
    if problem.indices is not None and len(axes) > 1:
        raise SpecError("select.axes", f"a gather takes one axis, not {axes}")


def _with_weights(problem: Convolution, grid: Grid) -> Grid:
    if problem.weights.layout != grid.weights_layout and not problem.may_reorder_weights:
        found = problem.weights.layout
        raise SpecError("choice.weights", f"it wants {grid.weights_layout} weights, and {found} may not be reordered")
    return grid


def _reference(problem: Convolution, hardware: Hardware) -> Grid:
    return _with_weights(problem, reference_grid(problem))


def _blocked(problem: Convolution, hardware: Hardware) -> Grid:
    rows, columns = problem.weights.shape[2:]
    if (rows, columns) != (1, 1):
        raise SpecError("blocked.valid", f"the filter is {rows}×{columns}, not 1×1")
    if max(problem.stride) > 1:
        raise SpecError("blocked.valid", f"the stride is {problem.stride}, not 1")
    if min(problem.input_offset) < 0:
        raise SpecError("blocked.valid", f"the input offset {problem.input_offset} pads, and the kernel only crops")
    return _with_weights(problem, blocked_grid(problem.output, hardware.compute_units))


def _blocked_errata(problem: Convolution, grid: Grid) -> dict[str, bool]:
    source, depth = problem.input, problem.weights.sizes["i"]
    loaded = depth - depth % SUB_GROUPS
    bottom, right = (start + size for start, size in zip(problem.input_offset, problem.output.shape[2:], strict=True))
    # With blocks 7 wide, the eighth lane loads the column after the last one that is needed.
    spare_lane = isinstance(grid.block, Block) and grid.block.width == 7
    spare_load = {"b": source.sizes["b"] - 1, "f": loaded - 1, "y": bottom - 1, "x": right}
    address = source.offset() + sum(source.pitches[axis] * index for axis, index in spare_load.items())
    return {
        "K1": loaded < depth,
        "K2": problem.bias == "per_output",
        "K3": loaded > 0 and spare_lane and address >= source.span,
        "K4": loaded > 0 and (bottom > source.sizes["y"] or right > source.sizes["x"]),
    }


_COMMON = ("offset", "pitches", "batching", "no bias", "bias per feature")
_GENERAL = ("dilation", "split", "grouped", "depthwise")

KERNELS: tuple[Kernel[Any], ...] = (
    Kernel(
        "convolution_gpu_bfyx_ref",
        Convolution,
        None,
        Abilities(("f32", "f16", "i8"), ("bfyx", "byxf"), (*_COMMON, "bias per output", *_GENERAL)),
        _reference,
    ),
    Kernel(
        "convolution_gpu_bfyx_1x1_opt",
        Convolution,
        1,
        Abilities(("f32",), ("bfyx",), (*_COMMON, "bias per output"), needs_sub_groups=True),
        _blocked,
        _blocked_errata,
    ),
    Kernel(
        "convolution_gpu_yxfb_ref",
        Convolution,
        None,
        Abilities(("f32", "f16"), ("yxfb",), (*_COMMON, *_GENERAL)),
        _reference,
    ),
    Kernel(
        "index_select_gpu_ref",
        IndexSelect,
        9,
        Abilities(("f32", "f16", "i8", "u8", "i32"), ("bfyx", "yxfb"), ("batching", "different types")),
        lambda problem, hardware: index_select_grid(problem),
        lambda problem, grid: {"K5": problem.indices is not None and problem.input.dtype == "u8"},
    ),
)
"""In the order of registration, which breaks ties."""
