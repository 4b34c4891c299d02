"""Each clDNN kernel's work sizes and own constants. Nothing here asks whether the kernel supports the problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import SpecError
from ..tensor import Tensor
from .problems import Convolution, IndexSelect

LOCAL_SIZES = (256, 224, 192, 160, 128, 96, 64, 32, 16, 8, 7, 6, 5, 4, 3, 2, 1)
PLAIN_WEIGHTS = ("oiyx", "yxio", "iyxo", "oyxi")
LANES = 8
SUB_GROUPS = 2
FEATURE_MULTIPLE = 64

_AXIS_NAMES = {"b": "BATCH", "f": "FEATURE", "y": "Y", "x": "X"}
_GRID_AXES = {"b": "-bf", "f": "bfy", "y": "byf", "x": "bxf"}
"""The output axes that index_select's global size counts, by selected axis. A dash counts 1."""


class Block(NamedTuple):
    """What one work-group of the 1×1 kernel produces: columns, rows, and features for each lane."""

    width: int
    height: int
    depth: int

    @property
    def weights_layout(self) -> str:
        return f"os_iyx_osv{LANES * self.depth}"


_FIXED_BLOCKS = {14: Block(7, 1, 8), 28: Block(7, 2, 4), 56: Block(8, 1, 8)}


@dataclass(frozen=True)
class Grid:
    """How a kernel is built and launched."""

    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    constants: Mapping[str, int | str]
    """The macros that only this kernel has. An empty one is ""."""
    launches: int = 1
    weights_layout: str | None = None
    block: Block | None = None


def default_local_size(global_size: Sequence[int], most: int = 256) -> tuple[int, ...]:
    """For each axis in turn, the largest listed divisor that keeps the work-group within `most` items, and 256."""
    if any(extent < 1 for extent in global_size):
        raise SpecError("choice.local_size", f"the global size {tuple(global_size)} must be at least 1 on each axis")
    room, sizes = min(most, LOCAL_SIZES[0]), []
    for extent in global_size:
        sizes.append(next(size for size in LOCAL_SIZES if size <= room and extent % size == 0))
        room //= sizes[-1]
    return tuple(sizes)


def reference_size(output: Tensor, launches: int) -> tuple[int, ...]:
    """The global size of both reference convolutions: one work-item for each output of a launch."""
    b, f, y, x = output.shape
    planes = b * f // launches
    return (planes, x, y) if output.layout == "yxfb" else (x, y, planes)


def reference_grid(problem: Convolution) -> Grid:
    size = reference_size(problem.output, problem.launches)
    weights = problem.weights.layout if problem.weights.layout in PLAIN_WEIGHTS else PLAIN_WEIGHTS[0]
    return Grid(size, default_local_size(size), {}, problem.launches, weights)


def block_1x1(out_y: int, out_x: int, features: int, batch: int, compute_units: int) -> Block:
    """The 1×1 kernel's block. At width 7 it is shallower when deep blocks would leave compute units idle."""
    if out_x == 7:
        work = out_y * (features * batch // 4) // 64
        return Block(7, 1, 8 if work >= compute_units else 4 if 2 * work >= compute_units else 2)
    if out_x not in _FIXED_BLOCKS:
        raise SpecError("blocked.block", f"the output is {out_x} wide, and only 7, 14, 28 and 56 have a block")
    return _FIXED_BLOCKS[out_x]


def blocked_grid(output: Tensor, compute_units: int) -> Grid:
    """The grid of the 1×1 kernel, whose blocks must tile the output."""
    b, f, y, x = output.shape
    block = block_1x1(y, x, f, b, compute_units)
    if f % FEATURE_MULTIPLE:
        raise SpecError("blocked.grid", f"the output has {f} features, not a multiple of {FEATURE_MULTIPLE}")
    if y % block.height:
        raise SpecError("blocked.grid", f"blocks of {block.height} rows do not tile {y} rows")
    size = (x // block.width, y // block.height, SUB_GROUPS * f * b // block.depth)
    constants = {f"OUT_BLOCK_{side.upper()}": extent for side, extent in block._asdict().items()}
    return Grid(size, (1, 1, SUB_GROUPS * LANES), constants, 1, block.weights_layout, block)


def index_select_constants(sizes: Mapping[str, int], axes: Sequence[str], reverse: bool) -> dict[str, int | str]:
    """The macros that name the axes. `sizes` are the output's."""
    constants: dict[str, int | str] = {"AXES_NUMBER": len(axes)}
    constants |= {f"INDEX_SELECT_AXIS_{_AXIS_NAMES[axis]}": "" for axis in axes}
    if reverse:
        constants["REVERSE"] = 1
    if len(axes) == 1:
        return constants | {"REVERSE_AXIS_SIZE": sizes[axes[0]] if reverse else 0}
    return constants | {f"REVERSE_INDEX_SELECT_AXIS_{_AXIS_NAMES[axis]}_SIZE": sizes[axis] for axis in axes}


def index_select_size(sizes: Mapping[str, int], axes: Sequence[str]) -> tuple[int, ...]:
    """The global size. Each work-item loops over the axes that it leaves out."""
    return tuple(sizes.get(axis, 1) for axis in (_GRID_AXES[axes[0]] if len(axes) == 1 else "byf"))


def index_select_grid(problem: IndexSelect) -> Grid:
    axes, sizes, reverse = problem.axes, problem.output.sizes, problem.indices is None
    if len(axes) != 1 and not reverse:
        raise SpecError("select.grid", f"a gather along {len(axes)} axes has no grid, and crashes clDNN's host (K6)")
    size = index_select_size(sizes, axes)
    return Grid(size, default_local_size(size), index_select_constants(sizes, axes, reverse))
