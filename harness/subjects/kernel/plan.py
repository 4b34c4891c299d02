"""A case worked out for a kernel: its tensors, constants and grid. A plan holds no data, so it is cheap to make."""

import copy
from collections.abc import Mapping
from functools import cached_property, lru_cache

from pitchspec.device import jit
from pitchspec.device.errors import CannotCheck
from pitchspec.device.jit import Constants, View
from pitchspec.device.program import literal
from pitchspec.harness.model.case import Value, Values
from pitchspec.harness.model.expression import Expression, ExpressionError
from pitchspec.harness.model.op import Shapes
from pitchspec.harness.ops import activation
from pitchspec.reference import Tensor

from .kernel import Kernel

_format_constants = lru_cache(1024)(jit.format_constants)
_NO_ACTIVATION = activation.constants("none", 0, 0)


def padding_key(operand: str, side: str, axis: str) -> str:
    return f"{operand}.{side}.{axis}"


class Plan:
    def __init__(self, kernel: Kernel, values: Values, shapes: Shapes | None = None) -> None:
        """Raises `SpecError` if the values give no valid tensors."""
        self.kernel, self.values = kernel, values
        self.shapes = shapes or kernel.op.shapes(values, kernel.layouts)
        self.operands = [operand for operand in kernel.op.operands if operand.name in self.shapes]
        self.tensors = {operand.name: self._tensor(operand.name) for operand in self.operands}
        self.presentation = kernel.op.present(values, self.tensors, kernel.convention, kernel.features)

    def _tensor(self, name: str) -> Tensor:
        dtype, layout = self.kernel.formats[name]
        lower, upper = (
            {axis: n for axis in layout.padded_axes if (n := self.values.get(padding_key(name, side, axis)))}
            for side in ("lower", "upper")
        )
        return Tensor(layout.name, self.shapes[name], lower, upper, dtype)

    def with_settings(self, **settings: Value) -> "Plan":
        """The same shapes and constants, with other data, or launched in another way."""
        other = copy.copy(self)
        other.values = {**self.values, **settings}
        return other

    def view(self, name: str) -> View:
        return self.presentation.views.get(name) or View(self.tensors[name])

    @cached_property
    def work(self) -> int:
        return self.kernel.op.work(self.values, self.shapes)

    @cached_property
    def span(self) -> int:
        """Of the longest buffer."""
        return max(tensor.span for tensor in self.tensors.values())

    @cached_property
    def constants(self) -> Constants:
        """Under clDNN's names, which the header's expressions use whatever the convention."""
        kernel = self.kernel
        constants = _NO_ACTIVATION | _unit_constants(kernel, tuple(self.tensors))
        for operand in self.operands:
            view = self.view(operand.name)
            constants |= _format_constants(operand.prefix, view.tensor.definition, view.tensor.dtype, kernel.rounding)
            constants |= jit.tensor_constants(operand.prefix, view)
            if kernel.convention == "cldnn":
                constants |= jit.array_constants(operand.prefix, view)
        constants |= self.presentation.constants
        if kernel.host:
            constants |= kernel.host.constants(self.values, self.tensors, self.presentation.launches or 1)
        return constants

    @cached_property
    def supplied(self) -> Constants:
        """The macros that the source is given."""
        kernel, constants = self.kernel, self.constants
        supplied = (
            self._custom_layer() if kernel.convention == "openvino" else constants if kernel.template.helpers else {}
        )
        computed = {
            name: self._computed(expression)
            for name, expression in kernel.computed.items()
            if all(macro in constants and macro not in supplied for macro in expression.names)
        }
        return {**supplied, **kernel.defines, **computed}

    def _computed(self, expression: Expression) -> int | float | str | jit.Vector:
        if expression.symbol == "int[]":
            return jit.Vector("int", tuple(map(self.evaluate, expression.operands)))
        if expression.symbol == "float[]":
            return f"(float []){{ {', '.join(literal(self.scalar(item)) for item in expression.operands)} }}"
        return self.evaluate(expression) if expression.operands else self.constants[expression.names[0]]

    def _custom_layer(self) -> Constants:
        inputs = [tensor for name, tensor in self.tensors.items() if name != "output"]
        constants: Constants = {"NUM_INPUTS": len(inputs)}
        constants |= jit.array_with_size("GLOBAL_WORKSIZE", self.global_size, "size_t")
        constants |= jit.array_with_size("LOCAL_WORKSIZE", self.local_size or (), "size_t")
        for port, tensor in enumerate(inputs):
            constants |= jit.custom_layer_constants(f"INPUT{port}", tensor)
        return constants | jit.custom_layer_constants("OUTPUT0", self.tensors["output"])

    def numbers(self, expression: Expression) -> Mapping[str, float]:
        """The values of an expression's names. As in `#if`, a missing one is 0; an empty one is 1."""
        found: Values = {name: self.constants.get(name, self.values.get(name, 0)) for name in expression.names}
        try:
            return {name: v if isinstance(v, float) else 1 if v == "" else int(v) for name, v in found.items()}
        except (TypeError, ValueError):
            raise CannotCheck(f"{self.kernel.name}: `{expression}` names a macro that is no number") from None

    def scalar(self, expression: Expression) -> float:
        """A macro that stands alone may be a real number."""
        try:
            return expression(self.numbers(expression))
        except ExpressionError as error:
            raise CannotCheck(f"{self.kernel.name}: in `{expression}`: {error}") from None

    def evaluate(self, expression: Expression) -> int:
        if not isinstance(value := self.scalar(expression), int):
            raise CannotCheck(f"{self.kernel.name}: `{expression}` is a real number, where a whole one is needed")
        return value

    def shortfall(self, condition: Expression) -> int:
        return condition.shortfall(self.numbers(condition))

    @cached_property
    def global_size(self) -> tuple[int, ...]:
        return tuple(self.evaluate(extent) for extent in self.kernel.global_size)

    @cached_property
    def local_size(self) -> tuple[int, ...] | None:
        return tuple(self.evaluate(extent) for extent in self.kernel.local_size or ()) or None


@lru_cache(64)
def _unit_constants(kernel: Kernel, present: tuple[str, ...]) -> Constants:
    counted = [o.name for o in kernel.op.operands if o.name in present and o.prefix.startswith(("INPUT", "OUTPUT"))]
    constants = jit.unit_constants(kernel.formats[name].dtype for name in counted)
    return constants | {"ACTIVATION_TYPE": "UNIT_TYPE" if kernel.convention == "cldnn" else "float"}
