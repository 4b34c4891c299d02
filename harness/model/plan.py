"""A case worked out for a subject: its tensors, constants and launches. It holds no data, so it is cheap to make."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

from pitchspec.device.build import tensor_macros
from pitchspec.device.build.tensor_macros import Constants, View
from pitchspec.device.errors import CannotCheck
from pitchspec.reference import Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic, Expected, concatenated

from .case import DRY, Value, Values
from .contract import Contract
from .dispatch import Dispatch
from .expression import Expression, ExpressionError
from .op import Role, Shapes
from .storage import AnyTensor, shared_buffers, storage_of

_PIECE_ELEMENTS = 2**17
_format_constants = lru_cache(1024)(tensor_macros.format_constants)


def weight_of(work: int, shapes: Shapes) -> int:
    """Gives the cost of a case, in arithmetic steps."""
    return max(work, 4 * sum(map(math.prod, [shape.values() for shape in shapes.values()])))


class Plan:
    def __init__(self, contract: Contract, values: Values, shapes: Shapes | None = None) -> None:
        """Raises `SpecError` if the values give no valid tensors."""
        self.contract, self.values = contract, values
        self.shapes = shapes or contract.op.shapes(values, contract.layouts)
        self.operands = [operand for operand in contract.op.operands if operand.name in self.shapes]
        self.shared = shared_buffers(contract, values, self.shapes)
        """Each output that lies in an input's buffer, with that input."""
        sharers = {name: (source, output) for output, source in self.shared.items() for name in (source, output)}
        self.storage = {
            o.name: storage_of(contract, values, sharers.get(o.name, [o.name]), self.shapes[o.name])
            for o in self.operands
        }
        self.tensors = {name: storage.tensor for name, storage in self.storage.items()}
        as_op_sees = {
            name: AnyTensor(s.tensor.layout, self.shapes[name], dtype=s.tensor.dtype) if s.sizes else s.tensor
            for name, s in self.storage.items()
        }
        self.presentation = contract.op.present(values, as_op_sees, contract.features)

    def with_settings(self, **settings: Value) -> Self:
        """Gives a plan with the same shapes and constants, but with other data or another way of launching."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), values={**self.values, **settings})
        vars(other).pop("key", None)
        return other

    @cached_property
    def key(self) -> Hashable:
        """Equal for the plans of one case."""
        return tuple(self.values.values())

    def view(self, name: str) -> View:
        tensor, sizes, repeated, base = self.storage[name]
        if (shown := self.presentation.views.get(name)) is None:
            return View(tensor, tuple(sizes.items()), base, tuple(repeated))
        if repeated or tensor.element.block:
            raise CannotCheck(
                f"{self.contract.name}: {self.contract.op.name} takes no broadcast and no blocks for {name}"
            )
        return shown._replace(offset=shown.offset + base)

    def axis_names(self, name: str) -> dict[str, str]:
        """Gives the op's name for each of the layout's axes that an operand uses."""
        operand = next((each for each in self.operands if each.name == name), None)
        if operand is None:
            return {"f": "i"}
        own = dict(zip(reversed(self.shapes[name]), reversed(operand.axes), strict=False))
        return {axis: own.get(axis) or axis for axis in self.shapes[name]}

    @cached_property
    def scratch(self) -> dict[str, Tensor]:
        lengths = {name: max(1, self.evaluate(length)) for name, (_, length) in self.contract.scratch.items()}
        return {
            name: Tensor("bf", {"f": lengths[name]}, dtype=each.dtype) for name, each in self.contract.scratch.items()
        }

    def image(self, name: str) -> tuple[int, int, int] | None:
        """Width, height and channels, if the operand is one."""
        if name not in self.contract.images:
            return self.tensors[name].image if name in self.tensors else None
        channels, width, *height = map(self.evaluate, self.contract.images[name])
        return width, sum(height), channels

    @cached_property
    def roles(self) -> dict[str, Role]:
        return {operand.name: operand.role_in(self.values) for operand in self.operands}

    @cached_property
    def outputs(self) -> dict[str, Tensor]:
        return {operand.name: self.tensors[operand.name] for operand in self.operands if operand.is_output}

    @property
    def first_output(self) -> Tensor:
        return next(iter(self.outputs.values()))

    @property
    def is_empty(self) -> bool:
        """Whether some tensor has no elements."""
        return not self.contract.op.least_size(self.values)

    @property
    def is_dry(self) -> bool:
        """Whether only a library's host is run, with no data, so that the tensors may be of any size."""
        return bool(self.values["launch"] == DRY)

    @cached_property
    def work(self) -> int:
        return self.contract.op.work(self.values, self.shapes)

    @cached_property
    def weight(self) -> int:
        return weight_of(self.work, self.shapes)

    @cached_property
    def span(self) -> int:
        """The length of the longest buffer."""
        return max(storage.base + storage.tensor.span for storage in self.storage.values())

    def expect(
        self, arrays: Mapping[str, Array], arithmetic: Arithmetic, changes: Mapping[str, Value] = {}
    ) -> dict[str, Expected]:
        """Gives what the op makes of these stored items, perhaps with some settings taken otherwise."""
        if not any(tensor.count for tensor in self.outputs.values()):
            return {
                name: Expected(np.zeros(tensor.shape, tensor.element.stored)) for name, tensor in self.outputs.items()
            }
        if (count := self._pieces) > 1:
            return self._expect_in_pieces(count, arrays, arithmetic, changes)
        given, masses = {}, {}
        for name, items in arrays.items():
            element, shape = self.tensors[name].element, self.shapes[name]
            stored = items.reshape([self.tensors[name].sizes.get(axis, 1) for axis in shape])
            if element.block:
                given[name], masses[name] = (x.reshape(*stored.shape[:-1], -1) for x in element.block.unpack(stored))
                masses[name] = np.broadcast_to(masses[name], tuple(shape.values()))
            else:
                given[name] = element.values(stored)
            if self.storage[name].repeated:
                given[name] = np.broadcast_to(given[name], tuple(shape.values())).copy()
        return self.contract.op.expect({**self.values, **changes}, self.shapes, given, arithmetic, masses)

    @cached_property
    def _separable_axes(self) -> dict[str, str]:
        op = self.contract.op
        longer = op.shapes({**self.values, op.separable: self.values[op.separable] + 1}, self.contract.layouts)
        return {
            name: axis for name, shape in self.shapes.items() for axis in shape if longer[name][axis] != shape[axis]
        }

    @property
    def _pieces(self) -> int:
        """A bound takes dozens of passes over each input, which are far quicker within a processor's cache."""
        if not (key := self.contract.op.separable):
            return 1
        counts = {name: math.prod(shape.values()) for name, shape in self.shapes.items()}
        cut = sum(counts[name] for name in self._separable_axes)
        return int(min(self.values[key], cut // max(_PIECE_ELEMENTS, sum(counts.values()) - cut)))

    def _expect_in_pieces(
        self, count: int, arrays: Mapping[str, Array], arithmetic: Arithmetic, changes: Mapping[str, Value]
    ) -> dict[str, Expected]:
        key, axes, found = self.contract.op.separable, self._separable_axes, []
        for start, stop in pairwise(self.values[key] * n // count for n in range(count + 1)):
            own = {
                name: array.take(range(start, stop), self.tensors[name].axes.index(axes[name]))
                for name, array in arrays.items()
                if name in axes and axes[name] not in self.storage[name].repeated
            }
            piece = Plan(self.contract, {**self.values, key: stop - start})
            found.append(piece.expect({**arrays, **own}, arithmetic, changes))
        return {
            name: concatenated([each[name] for each in found], [*self.shapes[name]].index(axes[name]))
            for name in self.outputs
        }

    @cached_property
    def constants(self) -> Constants:
        """Under clDNN's names, which expressions use whatever the subject is given."""
        return self._constants()

    def _constants(self) -> Constants:
        constants: Constants = {o.flag: int(o.name in self.tensors) for o in self.contract.op.operands if o.flag}
        for operand in self.operands:
            name, prefix, view = operand.name, operand.prefix, self.view(operand.name)
            is_view = self.contract.views.get(name, frozenset()) & {"permuted", "broadcast"}
            layout, dtype = self.contract.layouts[name] if is_view else view.tensor.definition, view.tensor.dtype
            constants |= _format_constants(prefix, layout, dtype, self.contract.rounding_to(dtype))
            constants |= tensor_macros.tensor_constants(prefix, view)
            if is_view:
                constants |= tensor_macros.pitched_index(prefix, layout)
            if view.tensor.element.block:
                constants[f"{prefix}_ROW_LENGTH"] = [1, *self.shapes[name].values()][-1]
        return constants | self.presentation.constants

    @cached_property
    def macros(self) -> Constants:
        """The macros that the subject's source is given, if it has one."""
        return {}

    @cached_property
    def dispatches(self) -> list[Dispatch]:
        """The dispatches, in order. There are none if the subject makes its own launches."""
        return []

    def numbers(self, expression: Expression) -> Mapping[str, float]:
        """The values of an expression's names. As in `#if`, a missing one is 0; an empty one is 1."""
        found: Values = {name: self.constants.get(name, self.values.get(name, 0)) for name in expression.names}
        try:
            return {name: v if isinstance(v, float) else 1 if v == "" else int(v) for name, v in found.items()}
        except (TypeError, ValueError):
            raise CannotCheck(f"{self.contract.name}: `{expression}` names a macro that is no number") from None

    def scalar(self, expression: Expression) -> float:
        """A macro that stands alone may be a real number."""
        try:
            return expression(self.numbers(expression))
        except ExpressionError as error:
            raise CannotCheck(f"{self.contract.name}: in `{expression}`: {error}") from None

    def evaluate(self, expression: Expression) -> int:
        if not isinstance(value := self.scalar(expression), int):
            raise CannotCheck(f"{self.contract.name}: `{expression}` is a real number, where a whole one is needed")
        return value

    def shortfall(self, condition: Expression) -> int:
        return condition.shortfall(self.numbers(condition))
