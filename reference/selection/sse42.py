"""mkl-dnn's SSE4.2 forward convolution: what it accepts, how it blocks the work, and the calls that do it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array
from ..errors import SpecError
from ..layouts.geometry import check_length
from ..ops.post_ops import apply_post_ops
from ..tensor import Tensor
from ..upstream import validation as lax
from .onednn import Axis, Problem

BLOCK = 8
FLAT_CHANNELS = 3
REGISTERS = 15
"""Vector registers that hold sums and source values."""
CHUNK, CHUNK_LIMIT = 12, 16
FLAG_IC_FIRST, FLAG_IC_LAST = 16, 32


class Blocking(NamedTuple):
    """The kernel's configuration, under upstream's names. Channels are counted within a group."""

    ur_w: int
    ur_w_tail: int
    nb_oc_blocking: int
    ic_block: int
    nb_ic: int
    nb_oc: int
    b_pad: int
    oc_block: int = BLOCK
    nb_ic_blocking: int = CHUNK
    nb_ic_blocking_max: int = CHUNK_LIMIT


class Call(NamedTuple):
    """One call of the row kernel. The four positions are element offsets."""

    thread: int
    source: int
    weights: int
    bias: int | None
    destination: int
    kh_padding: int
    """Despite its name, the number of filter rows that are used."""
    oc_blocks: int
    flags: int


class _SourceSteps(NamedTuple):
    block: int
    channel: int
    row: int
    column: int


def balance211(work: int, threads: int, thread: int) -> range:
    """The items that a thread gets. Shares differ by at most one, and the larger come first."""
    if work < 0 or not 0 <= thread < threads:
        raise SpecError("sse42.balance", f"cannot deal {work} items to thread {thread} of {threads}")
    share, extra = divmod(work, threads)
    start = thread * share + min(thread, extra)
    return range(start, start + share + (thread < extra))


class Sse42:
    """The implementation for one problem, which it refuses if it cannot run it.

    `source`, `weights` and `destination` describe the buffers. Without `source_format`, the library picks it.
    """

    def __init__(self, problem: Problem, source_format: str | None = None) -> None:
        self.problem = problem
        self._y, self._x = problem.axes
        inputs, outputs = problem.in_features // problem.groups, problem.out_features // problem.groups
        self._flat = inputs == FLAT_CHANNELS
        self._sums = any(post_op.kind == "sum" for post_op in problem.post_ops)
        self._eltwise = [post_op for post_op in problem.post_ops if post_op.kind != "sum"]
        if outputs % BLOCK:
            raise _refused(f"a group has {outputs} output channels, not a multiple of {BLOCK}")
        if inputs % BLOCK and not self._flat:
            raise _refused(f"a group has {inputs} input channels, neither {FLAT_CHANNELS} nor a multiple of {BLOCK}")
        self._check_post_ops()
        ur_w, nb_oc_blocking = _unroll(self._y, self._x)
        ic_block = FLAT_CHANNELS if self._flat else BLOCK
        self.blocking = Blocking(
            ur_w, self._x.output % ur_w, nb_oc_blocking, ic_block, inputs // ic_block, outputs // BLOCK, self._y.after
        )

        space = "hw"[-len(problem.input) :]
        weights_format = f"O{space}i8o" if self._flat else f"OI{space}8i8o"
        group_axis = [problem.groups] if problem.groups > 1 else []
        self.source = Tensor(self._source_format(source_format, space), problem.input_shape)
        self.weights = Tensor("g" * len(group_axis) + weights_format, (*group_axis, outputs, inputs, *problem.kernel))
        self.destination = Tensor(f"nC{space}8c", problem.output_shape)

        self._steps = self._source_steps()
        self._filter_row = self._x.kernel * ic_block * BLOCK
        self._filter_block = self.blocking.nb_ic * self._y.kernel * self._filter_row
        self._output_row = self._x.output * BLOCK

    def _check_post_ops(self) -> None:
        post_ops = self.problem.post_ops
        if [post_op.kind == "sum" for post_op in post_ops] not in ([], [True], [False], [True, False]):
            kinds = ", ".join(post_op.kind for post_op in post_ops)
            raise _refused(f"the post-ops are {kinds}, and at most a sum and then one eltwise function can be fused")
        for post_op in post_ops:
            if post_op.scale != 1:
                raise _refused(f"the post-op {post_op.kind} has scale {post_op.scale}, not 1")

    def _source_format(self, named: str | None, space: str) -> str:
        formats = [f"nc{space}", f"n{space}c"] if self._flat else [f"nC{space}8c"]
        if named is None and self._flat and self.problem.groups > 1:
            raise _refused(f"groups of {FLAT_CHANNELS} channels need the source format named: {' or '.join(formats)}")
        if named is not None and named not in formats:
            raise _refused(f"the source must be in {' or '.join(formats)}, not {named}")
        return named or formats[0]

    def _source_steps(self) -> _SourceSteps:
        """A block is `ic_block` channels, so in a flat source it is a group."""
        width, plane, channels = self._x.input, self._y.input * self._x.input, self.problem.in_features
        if not self._flat:
            return _SourceSteps(plane * BLOCK, 1, width * BLOCK, BLOCK)
        if self.source.layout.startswith("nc"):
            return _SourceSteps(plane * FLAT_CHANNELS, plane, width, 1)
        return _SourceSteps(FLAT_CHANNELS, 1, width * channels, channels)

    def schedule(self, threads: int = 1, *, upstream: bool = False) -> Iterator[Call]:
        """The calls, thread by thread and each thread's in its own order. They are made as they are asked for."""
        if threads < 1:
            raise SpecError("sse42.schedule", f"at least 1 thread is needed, not {threads}")
        bundles = -(-self.blocking.nb_oc // self.blocking.nb_oc_blocking)
        work = self.problem.batch * self.problem.groups * bundles * self._y.output
        return (
            self._call(thread, item, bundles, block, upstream)
            for thread in range(min(threads, work))
            for chunk in _chunks(self.blocking.nb_ic)
            for item in balance211(work, threads, thread)
            for block in chunk
        )

    def _call(self, thread: int, item: int, bundles: int, block: int, upstream: bool) -> Call:
        y, problem, blocking = self._y, self.problem, self.blocking
        item, row = divmod(item, y.output)
        item, bundle = divmod(item, bundles)
        image, group = divmod(item, problem.groups)
        top = row * y.stride - y.before
        lost_above, lost_below = (-(-max(0, outside) // y.dilation) for outside in (-top, y.overhang(row + 1)))
        source_row = max(0, top + lost_above * y.dilation)
        source_block = group * blocking.nb_ic + block
        if upstream:
            source_block = lax.sse42_source_block(source_block, self._flat)
        source_image = image * problem.in_features * y.input * self._x.input
        first = bundle * blocking.nb_oc_blocking
        output_block = group * blocking.nb_oc + first
        output_plane = image * problem.groups * blocking.nb_oc + output_block
        return Call(
            thread,
            source=source_image + source_block * self._steps.block + source_row * self._steps.row,
            weights=output_block * self._filter_block + (block * y.kernel + lost_above) * self._filter_row,
            bias=output_block * BLOCK if problem.bias and block == 0 else None,
            destination=(output_plane * y.output + row) * self._output_row,
            kh_padding=max(0, y.kernel - lost_above - lost_below),
            oc_blocks=min(blocking.nb_oc_blocking, blocking.nb_oc - first),
            flags=FLAG_IC_FIRST * (block == 0) + FLAG_IC_LAST * (block == blocking.nb_ic - 1 and bool(self._eltwise)),
        )

    def execute(
        self,
        source: ArrayLike,
        weights: ArrayLike,
        bias: ArrayLike | None = None,
        destination: ArrayLike | None = None,
        threads: int = 1,
        *,
        upstream: bool = False,
    ) -> Array:
        """Run the schedule on flat buffers, in float64, and return a new destination. A sum needs the old one."""
        check_length(self.destination.span)
        source, weights = _buffer("source", source, self.source.span), _buffer("weights", weights, self.weights.span)
        if bias is not None and not self.problem.bias:
            raise SpecError("sse42.execute", "a bias was given, but the problem has none")
        biases = _buffer("bias", bias, self.problem.out_features) if self.problem.bias else np.empty(0)
        if destination is None and not self._sums:
            destination = np.full(self.destination.span, np.nan)
        result = _buffer("destination", destination, self.destination.span).copy()
        with np.errstate(invalid="ignore", over="ignore"):
            for call in self.schedule(threads, upstream=upstream):
                self._row_kernel(call, source, weights, biases, result)
        return result

    def _row_kernel(self, call: Call, source: Array, weights: Array, bias: Array, destination: Array) -> None:
        """Update one output row of `oc_blocks` blocks, knowing no more of where it is than the call says."""
        blocks = np.arange(call.oc_blocks)[:, None]
        row = call.destination + blocks * self._y.output * self._output_row + np.arange(self._output_row)
        sums = destination[row].reshape(call.oc_blocks, -1, BLOCK)
        if call.flags & FLAG_IC_FIRST and not self._sums:
            sums[:] = 0
        if call.bias is not None:
            sums += bias[call.bias + blocks * BLOCK + np.arange(BLOCK)][:, None]
        filters = weights[call.weights + blocks * self._filter_block + np.arange(call.kh_padding * self._filter_row)]
        sums += self._windows(call, source) @ filters.reshape(call.oc_blocks, -1, BLOCK)
        if call.flags & FLAG_IC_LAST:
            sums = apply_post_ops(sums, self._eltwise)
        destination[row] = sums.reshape(row.shape)

    def _windows(self, call: Call, source: Array) -> Array:
        """For each output column, what its filter rows, filter columns and channels read: 0 beside the input."""
        x, steps = self._x, self._steps
        output, tap_y, tap_x, channel = np.ogrid[: x.output, : call.kh_padding, : x.kernel, : self.blocking.ic_block]
        column = output * x.stride + tap_x * x.dilation - x.before
        inside = (column >= 0) & (column < x.input)
        offset = tap_y * self._y.dilation * steps.row + column * inside * steps.column + channel * steps.channel
        return np.where(inside, source[call.source + offset], 0).reshape(x.output, -1)


def _unroll(y: Axis, x: Axis) -> tuple[int, int]:
    """How many output columns and output blocks the kernel holds in registers at once."""
    columns, blocks = min(3, x.output), 4
    if x.before > columns:
        raise _refused(f"the left padding, {x.before}, is more than the {columns} columns of the first step")
    if x.kernel > 7 and (y.before or x.before) and max(y.stride, x.stride) > 1:
        raise _refused(f"a filter {x.kernel} wide, over 7, may have top or left padding, or a stride, but not both")

    def right_padding(columns: int) -> int:
        return max(0, x.overhang(x.output - x.output % columns))

    # Only the last whole step can deal with right padding, so steps grow until it alone meets any.
    if right_padding(columns) > columns * x.stride and x.output // columns > 1:
        columns = min(right_padding(columns) // x.stride + x.output % columns, x.output, 7)
        blocks = (REGISTERS - columns) // columns
        if (padding := max(x.before, right_padding(columns))) > columns:
            raise _refused(f"a padding of {padding} is more than the {columns} columns of the widest step")
    return columns, blocks


def _chunks(blocks: int) -> Iterator[range]:
    for start in itertools.count(0, CHUNK):
        if blocks - start < CHUNK_LIMIT:
            yield range(start, blocks)
            return
        yield range(start, start + CHUNK)


def _buffer(role: str, values: ArrayLike | None, length: int) -> Array:
    if values is None or np.shape(values) != (length,):
        found = "none was given" if values is None else f"it has shape {np.shape(values)}"
        raise SpecError("sse42.execute", f"the {role} must be a flat buffer of {length} elements, but {found}")
    return np.asarray(values, np.float64)


def _refused(reason: str) -> SpecError:
    return SpecError("sse42.accept", reason)
