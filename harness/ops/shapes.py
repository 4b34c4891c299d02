"""An op's shapes, from expressions or from a function, put in terms of each layout's axes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.expression import Expression, ExpressionError
from pitchspec.harness.model.op import Shapes
from pitchspec.reference import Layout

ShapeFunction = Callable[[Values, Mapping[str, Layout]], Mapping[str, Sequence[int] | Mapping[str, int]]]

MAX_RANK = 8
_AS_WEIGHTS = {"b": "o", "f": "i"}


def plain_layout(rank: int) -> str:
    """Gives the layout whose name is its axes."""
    return "bf" + "vuwzyx"[MAX_RANK - max(4, rank) :]


def on_axes(sizes: Sequence[int], layout: Layout) -> dict[str, int]:
    if len(sizes) > MAX_RANK:
        raise CannotCheck(f"a shape has more than {MAX_RANK} axes")
    renamed = _AS_WEIGHTS if layout.kind == "weights" else {}
    axes = [renamed.get(axis, axis) for axis in plain_layout(len(sizes))]
    if len(layout.axes) == len(sizes) and not set(axes[: len(sizes)]) <= set(layout.axes):
        axes = list(layout.axes)  # Such as ncw, whose third axis is x.
    return dict(zip(axes, map(int, sizes), strict=False))


@dataclass(frozen=True)
class DeclaredShapes:
    sizes: Mapping[str, Sequence[Expression]]
    conditions: Mapping[str, Expression]
    """The condition on which a case has each optional operand."""
    extents: Collection[str]
    """The settings that are sizes."""

    def __call__(self, values: Values, layouts: Mapping[str, Layout]) -> Shapes:
        return {
            name: on_axes([self._clamped(size, values) for size in sizes], layouts[name])
            for name, sizes in self.sizes.items()
            if name not in self.conditions or self.conditions[name](values)
        }

    def _clamped(self, size: Expression, values: Values) -> int:
        """An axis that is too short, or has no length, breaks one of the op's conditions, so it is never launched."""
        try:
            if (length := size(values)) > 0:
                return length
        except ExpressionError:
            return 1
        return int(all(values[name] for name in size.names if name in self.extents))


@dataclass(frozen=True)
class ComputedShapes:
    function: ShapeFunction

    def __call__(self, values: Values, layouts: Mapping[str, Layout]) -> Shapes:
        shapes = self.function(values, layouts)
        if not isinstance(shapes, dict) or not shapes.keys() <= layouts.keys():
            raise CannotCheck(f"the op's `shapes` must return a dict with some of the keys {', '.join(layouts)}")
        return {
            name: shape if isinstance(shape, dict) else on_axes(shape, layouts[name]) for name, shape in shapes.items()
        }
