"""A case worked out for a subject: its tensors, constants and launches. It holds no data, so it is cheap to make."""

import copy
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Self

from pitchspec.device import jit
from pitchspec.device.errors import CannotCheck
from pitchspec.device.jit import Constants, View
from pitchspec.reference import Tensor
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.bounds import Arithmetic, Expected

from .case import Value, Values
from .contract import Contract
from .dispatch import Dispatch
from .expression import Expression, ExpressionError
from .op import Role, Shapes

_format_constants = lru_cache(1024)(jit.format_constants)


def padding_key(operand: str, side: str, axis: str) -> str:
    return f"{operand}.{side}.{axis}"


class Plan:
    def __init__(self, contract: Contract, values: Values, shapes: Shapes | None = None) -> None:
        """Raises `SpecError` if the values give no valid tensors."""
        self.contract, self.values = contract, values
        self.shapes = shapes or contract.op.shapes(values, contract.layouts)
        self.operands = [operand for operand in contract.op.operands if operand.name in self.shapes]
        self.tensors = {operand.name: self._tensor(operand.name) for operand in self.operands}
        self.presentation = contract.op.present(values, self.tensors, contract.features)

    def _tensor(self, name: str) -> Tensor:
        dtype, layout = self.contract.formats[name]
        lower, upper = (
            {axis: n for axis in layout.padded_axes if (n := self.values.get(padding_key(name, side, axis)))}
            for side in ("lower", "upper")
        )
        return Tensor(layout.name, self.shapes[name], lower, upper, dtype)

    def with_settings(self, **settings: Value) -> Self:
        """The same shapes and constants, with other data, or launched in another way."""
        other = copy.copy(self)
        other.values = {**self.values, **settings}
        return other

    def view(self, name: str) -> View:
        return self.presentation.views.get(name) or View(self.tensors[name])

    @cached_property
    def roles(self) -> dict[str, Role]:
        return {operand.name: operand.role_in(self.values) for operand in self.operands}

    @cached_property
    def outputs(self) -> dict[str, Tensor]:
        return {operand.name: self.tensors[operand.name] for operand in self.operands if operand.is_output}

    @property
    def first_output(self) -> Tensor:
        return next(iter(self.outputs.values()))

    @cached_property
    def work(self) -> int:
        return self.contract.op.work(self.values, self.shapes)

    @cached_property
    def span(self) -> int:
        """Of the longest buffer."""
        return max(tensor.span for tensor in self.tensors.values())

    def expect(
        self, arrays: Mapping[str, Array], arithmetic: Arithmetic, changes: Mapping[str, Value] = {}
    ) -> dict[str, Expected]:
        """What the op makes of these stored items, perhaps with some settings taken otherwise."""
        given = {name: self.tensors[name].element.values(items) for name, items in arrays.items()}
        return self.contract.op.expect({**self.values, **changes}, self.shapes, given, arithmetic)

    @cached_property
    def constants(self) -> Constants:
        """Under clDNN's names, which expressions use whatever the subject is given."""
        return self._constants()

    def _constants(self) -> Constants:
        constants: Constants = {o.flag: int(o.name in self.tensors) for o in self.contract.op.operands if o.flag}
        for operand in self.operands:
            view = self.view(operand.name)
            tensor, rounding = view.tensor, self.contract.rounding_to(view.tensor.dtype)
            constants |= _format_constants(operand.prefix, tensor.definition, tensor.dtype, rounding)
            constants |= jit.tensor_constants(operand.prefix, view)
        return constants | self.presentation.constants

    @cached_property
    def macros(self) -> Constants:
        """Those that the subject's source is given, if it has one."""
        return {}

    @cached_property
    def dispatches(self) -> list[Dispatch]:
        """In order. There are none if the subject makes its own launches."""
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
