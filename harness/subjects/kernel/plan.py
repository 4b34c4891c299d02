"""A case worked out for a kernel file: its macros and its dispatches."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from pitchspec.device.build import tensor_macros
from pitchspec.device.build.program import spell
from pitchspec.device.build.tensor_macros import Constants
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.contract import HOST_TAKES, Contract
from pitchspec.harness.model.convention import Convention
from pitchspec.harness.model.dispatch import Binding, Dispatch
from pitchspec.harness.model.expression import Expression
from pitchspec.harness.model.op import Setting, Shapes
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.ops import activation

_NO_ACTIVATION = activation.constants("none", 0, 0) | {"ACTIVATION_TYPE": "float"}


class HostRules(NamedTuple):
    """What a host works out for a case, beyond the constants of the op and its tensors."""

    constants: Callable[[Plan], Constants]
    settings: Mapping[str, Setting] = {}
    requires: Callable[[frozenset[str]], str] = lambda features: "1"
    """Gives a further precondition, for a kernel with these features."""
    opaque: frozenset[str] = frozenset()
    """The macros that have no real value in a case that the host refuses."""


class Stage(NamedTuple):
    """A `Dispatch` as a header gives it, for any case."""

    entry: str | None
    arguments: tuple[Binding, ...] | None
    global_size: tuple[Expression, ...]
    local_size: tuple[Expression, ...] | None


@dataclass(frozen=True, kw_only=True)
class Dispatcher:
    """All that a header says about macros and launches."""

    convention: Convention
    gives_constants: bool
    """Whether the source gets the plan's constants as macros."""
    defines: Mapping[str, str]
    computed: Mapping[str, Expression]
    """Defines that are worked out for each case, since the source is not given the macros that they name."""
    stages: tuple[Stage, ...]
    rules: HostRules | None
    launches: Callable[[Plan, Callable[[], Dispatch]], list[Dispatch] | None] | None = None
    """The user's own rules, which take the place of `stages`. None from them means that the case is not taken."""


class KernelPlan(Plan):
    def __init__(self, contract: Contract, dispatcher: Dispatcher, values: Values, shapes: Shapes | None) -> None:
        super().__init__(contract, values, shapes)
        self._dispatcher = dispatcher

    def _constants(self) -> Constants:
        constants = _NO_ACTIVATION | _unit_constants(self.contract, tuple(self.tensors))
        constants |= super()._constants()
        constants |= self._dispatcher.convention.constants(self)
        if self._dispatcher.rules:
            constants |= self._dispatcher.rules.constants(self)
        return constants

    @cached_property
    def macros(self) -> Constants:
        dispatcher, constants = self._dispatcher, self.constants
        given = constants if dispatcher.gives_constants else {}
        if dispatcher.convention.has_own_macros:
            given = dispatcher.convention.own_macros(self)
        computed = {
            name: self._computed(expression)
            for name, expression in dispatcher.computed.items()
            if all(macro in constants and macro not in given for macro in expression.names)
        }
        return {**given, **dispatcher.defines, **computed}

    def _computed(self, expression: Expression) -> int | float | str | tensor_macros.Vector:
        if expression.symbol == "int[]":
            return tensor_macros.Vector("int", tuple(map(self.evaluate, expression.operands)))
        if expression.symbol == "float[]":
            items = (self._spelt(self.scalar(item)) for item in expression.operands)
            return f"(float []){{ {', '.join(map(spell, items))} }}"
        return self.evaluate(expression) if expression.operands else self._spelt(self.constants[expression.names[0]])

    def _spelt(self, value: int | float | str | tensor_macros.Vector) -> int | float | str | tensor_macros.Vector:
        return (self._dispatcher.convention.spelt(value) if isinstance(value, float) else None) or value

    def _dispatch(self, stage: Stage) -> Dispatch:
        return Dispatch(
            stage.entry,
            stage.arguments or self._dispatcher.convention.arguments(self),
            tuple(map(self.evaluate, stage.global_size)),
            tuple(map(self.evaluate, stage.local_size or ())) or None,
        )

    @cached_property
    def _hosted(self) -> list[Dispatch] | None:
        """The rules are asked only about cases that meet the precondition."""
        assert self._dispatcher.launches
        if any(self.shortfall(condition) for condition in self.contract.conditions if condition != HOST_TAKES):
            return None
        return self._dispatcher.launches(self, lambda: self._dispatch(self._dispatcher.stages[0]))

    def shortfall(self, condition: Expression) -> int:
        return int(self._hosted is None) if condition is HOST_TAKES else super().shortfall(condition)

    @cached_property
    def dispatches(self) -> list[Dispatch]:
        return self._hosted or [] if self._dispatcher.launches else list(map(self._dispatch, self._dispatcher.stages))


@lru_cache(64)
def _unit_constants(contract: Contract, present: tuple[str, ...]) -> Constants:
    counted = [o.name for o in contract.op.operands if o.name in present and o.prefix.startswith(("INPUT", "OUTPUT"))]
    return tensor_macros.unit_constants(contract.formats[name].dtype for name in counted)
