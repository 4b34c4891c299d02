"""What clDNN's kernel selector is asked: a problem, and the hardware to run it on."""

from dataclasses import dataclass

from ..errors import SpecError, unknown
from ..tensor import Tensor

DATA_AXES = ("b", "f", "y", "x")
BIAS_KINDS = ("none", "per_feature", "per_output")
MERGE_LEAST_GROUPS = 16
MERGE_MOST_FEATURES = 8


def can_merge(groups: int, features_per_group: int) -> bool:
    return groups >= MERGE_LEAST_GROUPS and features_per_group <= MERGE_MOST_FEATURES


@dataclass(frozen=True)
class Hardware:
    """What the choice of a kernel depends on in a device."""

    compute_units: int = 24
    sub_groups: bool = True
    fp16: bool = True

    def __post_init__(self) -> None:
        if self.compute_units < 1:
            raise SpecError("choice.problem", f"a device has at least 1 compute unit, not {self.compute_units}")


@dataclass(frozen=True)
class Convolution:
    """A clDNN convolution. Pairs are (y, x), and `weights` holds the filters of all groups, even under split."""

    input: Tensor
    output: Tensor
    weights: Tensor
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    input_offset: tuple[int, int] = (0, 0)
    split: int = 1
    groups: int = 1
    bias: str = "none"
    may_reorder_weights: bool = True
    constant_weights: bool = True
    """Whether weights and biases are constants with no other user, so that split buffers may be joined."""

    def __post_init__(self) -> None:
        _check_axes(DATA_AXES, input=self.input, output=self.output)
        _check_axes(("o", "i", "y", "x"), weights=self.weights)
        if {len(self.stride), len(self.dilation), len(self.input_offset)} != {2}:
            raise SpecError("choice.problem", "stride, dilation and input offset must be (y, x) pairs")
        if min(*self.stride, *self.dilation) < 1:
            raise SpecError("conv.steps", f"stride {self.stride} and dilation {self.dilation} must be at least 1")
        if any(2 * offset > size for offset, size in zip(self.input_offset, self.input.shape[2:], strict=True)):
            raise SpecError("conv.offset", f"input offset {self.input_offset} is over half of {self.input.shape[2:]}")
        if self.bias not in BIAS_KINDS:
            raise SpecError("conv.bias", unknown("kind of bias", str(self.bias), BIAS_KINDS))
        if min(self.split, self.groups) != 1:
            raise SpecError("conv.split", f"split {self.split}, groups {self.groups}: one must be 1, the other from 1")
        self._check_features()

    def _check_features(self) -> None:
        (batch, features), (filters, depth), count = self.input.shape[:2], self.weights.shape[:2], self.group_count
        if self.output.shape[:2] != (batch, filters):
            found = self.output.shape[:2]
            raise SpecError("choice.problem", f"{batch} images and {filters} filters do not give (b, f) = {found}")
        if filters % count:
            raise SpecError("conv.groups", f"output has {filters} features, which {count} groups cannot share")
        if features < count * depth:
            raise SpecError("conv.groups", f"input has {features} features, but {count} groups read {depth} each")

    @property
    def group_count(self) -> int:
        """The number of groups, whether `split` or `groups` states it."""
        return self.split * self.groups

    @property
    def merged(self) -> bool:
        """Whether the groups are so many and so thin that one launch serves them all: the depthwise merge."""
        depth = self.input.sizes["f"] // self.group_count
        return can_merge(self.group_count, depth) and (self.split == 1 or self.constant_weights)

    @property
    def launches(self) -> int:
        """How often the kernel runs, with `split_idx` counting from 0."""
        return 1 if self.merged else self.group_count

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (self.input,)


@dataclass(frozen=True)
class IndexSelect:
    """A gather along one axis or, without `indices`, a reversal. The list of axes is left to validation."""

    input: Tensor
    output: Tensor
    axes: tuple[str, ...]
    indices: Tensor | None = None

    def __post_init__(self) -> None:
        _check_axes(DATA_AXES, input=self.input, output=self.output)
        if not set(self.axes) <= set(DATA_AXES):
            raise SpecError("select.axes", f"{list(self.axes)} must name some of b, f, y, x")
        sizes = self.input.sizes
        if self.indices is not None:
            if self.indices.dtype != "i32" or self.indices.shape != (1, 1, 1, self.indices.count):
                raise SpecError("select.indices", f"indices must be i32 of shape (1, 1, 1, n), not {self.indices}")
            sizes = sizes | dict.fromkeys(self.axes, self.indices.count)
        if self.output.sizes != sizes:
            raise SpecError("choice.problem", f"the output has sizes {self.output.sizes}, not {sizes}")

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (self.input,) if self.indices is None else (self.input, self.indices)


def _check_axes(axes: tuple[str, ...], **tensors: Tensor) -> None:
    for role, tensor in tensors.items():
        if tensor.axes != axes:
            raise SpecError("choice.problem", f"the {role} layout, {tensor.layout}, must have axes {' '.join(axes)}")
