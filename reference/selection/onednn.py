"""A oneDNN forward convolution in f32, apart from any format or implementation."""

from dataclasses import dataclass

from ..errors import SpecError, unknown
from ..ops.activations import ACTIVATIONS
from ..ops.convolution import window_extent
from ..ops.post_ops import PostOp

POST_OP_KINDS = ("sum", *(name.removeprefix("eltwise_") for name in ACTIVATIONS if name.startswith("eltwise_")))


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Features are totals over the groups. Tuples are (y, x), or (x,) in 1-D. Dilation 1, oneDNN's 0, is dense."""

    groups: int = 1
    batch: int = 1
    in_features: int
    out_features: int
    input: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    """Before and after each axis."""
    bias: bool = False
    post_ops: tuple[PostOp, ...] = ()
    name: str = ""

    def __post_init__(self) -> None:
        ranks = {len(values) for values in (self.input, self.kernel, self.stride, self.dilation, self.padding)}
        if ranks not in ({1}, {2}) or {len(pair) for pair in self.padding} != {2}:
            raise _impossible("input, kernel, stride, dilation and padding pairs must all have 1 axis, or all 2")
        counts = {field: (getattr(self, field),) for field in ("groups", "batch", "in_features", "out_features")}
        extents = {field: getattr(self, field) for field in ("input", "kernel", "stride", "dilation")}
        for field, values in (counts | extents).items():
            if min(values) < 1:
                raise _impossible(f"{field} is {getattr(self, field)}, but must be at least 1")
        if self.in_features % self.groups or self.out_features % self.groups:
            raise _impossible(f"{self.groups} groups cannot share {self.in_features} and {self.out_features} features")
        for (before, after), stride in zip(self.padding, self.stride, strict=True):
            if before < 0 or after <= -stride:
                raise _impossible(f"padding {(before, after)} crops the input; the least is (0, {1 - stride})")
        if min(self.output) < 1:
            raise _impossible(f"the output would be {self.output}: no window fits the padded input")
        for post_op in self.post_ops:
            if post_op.kind not in POST_OP_KINDS:
                raise _impossible(unknown("post-op", post_op.kind, POST_OP_KINDS))

    @property
    def output(self) -> tuple[int, ...]:
        axes = zip(self.input, self.padding, self.kernel, self.dilation, self.stride, strict=True)
        return tuple((size + sum(pads) - window_extent(taps, gap)) // step + 1 for size, pads, taps, gap, step in axes)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.batch, self.in_features, *self.input

    @property
    def weights_shape(self) -> tuple[int, ...]:
        """As `convolution` takes them: the filters of all groups along one axis."""
        return self.out_features, self.in_features // self.groups, *self.kernel

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.batch, self.out_features, *self.output

    @property
    def axes(self) -> tuple["Axis", "Axis"]:
        """The y and x axes. A 1-D problem has a single row."""
        before = (before for before, _ in self.padding)
        given = map(Axis, self.input, self.output, self.kernel, self.stride, self.dilation, before)
        y, x = [Axis(), *given][-2:]
        return y, x


@dataclass(frozen=True)
class Axis:
    """One spatial axis. The default is the trivial one, which a problem of lower rank stands on."""

    input: int = 1
    output: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0

    @property
    def window(self) -> int:
        return window_extent(self.kernel, self.dilation)

    def overhang(self, outputs: int) -> int:
        """How far the windows of the first `outputs` outputs reach past the input; negative if they stop short."""
        return (outputs - 1) * self.stride + self.window - self.before - self.input

    @property
    def after(self) -> int:
        """The least padding after the input that gives the output size."""
        return self.overhang(self.output)


def _impossible(reason: str) -> SpecError:
    return SpecError("onednn.problem", reason)
