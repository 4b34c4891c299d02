"""The table of what stands for each built-in function."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pitchspec.device.sanitizer.abi import Operation
from pitchspec.device.sanitizer.ir import REALS, Symbol, Value
from pitchspec.device.sanitizer.writer import Writer

OPERATIONS = {operation.name.rstrip("_"): operation for operation in Operation}


class BuiltInCall(NamedTuple):
    symbol: Symbol
    returns: str
    operands: list[Value]

    @property
    def signed(self) -> bool:
        """Whether the first scalar type that it names is a signed integer."""
        return self.symbol.codes[0] in "csil"


Expansion = Callable[[Writer, BuiltInCall, re.Match[str]], Value | None]
EXPANSIONS: dict[re.Pattern[str], Expansion] = {}
"""The expansions, by the names of the functions that each stands for."""


def expands(names: str) -> Callable[[Expansion], Expansion]:
    return lambda expansion: EXPANSIONS.setdefault(re.compile(names), expansion)


def kind_of(scalar: str, signed: bool) -> int:
    """NumPy's letter for it, which the runtime takes too."""
    return ord("f" if scalar in REALS else "i" if signed else "u")
