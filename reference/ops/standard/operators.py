"""`@standard`: enters a formula under ONNX's name for it, with the types of its inputs and outputs."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from .data_types import INDICES, Types

Formula = TypeVar("Formula", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operator:
    name: str
    formula: Callable[..., Any]
    """Its positional arguments are the inputs, and its keyword-only ones the attributes."""
    input_types: tuple[str, ...]
    """A type variable for each input. The last one serves any further inputs."""
    output_types: tuple[str, ...]
    """A type variable for each output, or a type's own name."""
    classes: Mapping[str, Types]
    """The types that each variable may stand for. An attribute of the same name sets it, or is set by it."""
    follows: Mapping[str, str]
    """For an attribute that is a type, the variable that gives its default."""
    moves: bool
    """Whether the formula takes elements in their own type, so that those which it only moves keep their bits."""
    saturates: bool
    """Whether an integer result is rounded and saturated. Otherwise it drops its fraction, and keeps its low bits."""

    @cached_property
    def snake_name(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self.name).lower()

    @cached_property
    def inputs(self) -> list[inspect.Parameter]:
        return [one for one in inspect.signature(self.formula).parameters.values() if one.kind != one.KEYWORD_ONLY]

    @cached_property
    def attributes(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.formula).parameters
        return {name: one for name, one in parameters.items() if one.kind == one.KEYWORD_ONLY}


OPERATORS: dict[str, Operator] = {}


def standard(
    name: str,
    signature: str,
    *,
    moves: bool = False,
    saturates: bool = False,
    follows: Mapping[str, str] = {},
    **classes: Types,
) -> Callable[[Formula], Formula]:
    """`signature` reads like "T T -> bool". The variable `index` is int32 or int64, for each input on its own."""
    inputs, outputs = (tuple(side.split()) for side in signature.split("->"))

    def enter(formula: Formula) -> Formula:
        OPERATORS[name] = Operator(
            name, formula, inputs, outputs, {"index": INDICES, **classes}, follows, moves, saturates
        )
        return formula

    return enter
