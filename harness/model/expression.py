"""C integer expressions over macros, as in a header's grid and precondition. They are parsed, never passed to eval."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

MAX_LENGTH = 4000
MAX_NESTING = 32
MAX_DEPTH = 200

Names = Mapping[str, Any]
"""The value of each name. One that is missing counts as 0, as in `#if`."""


class ExpressionError(ValueError):
    """The text is no expression, or the expression has no value."""


def _divide(a: int, b: int) -> int:
    if b == 0:
        raise ExpressionError("division by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _fitting(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise ExpressionError("a value does not fit in 64 bits")
    return number


def _distance_shifted(bits: int) -> int:
    if not 0 <= bits < 64:
        raise ExpressionError(f"a shift by {bits}")
    return bits


_LEVELS = (
    ["||"],
    ["&&"],
    ["|"],
    ["^"],
    ["&"],
    ["==", "!="],
    ["<", "<=", ">", ">="],
    ["<<", ">>"],
    ["+", "-"],
    ["*", "/", "%"],
)
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_FUNCTIONS = ("min", "max", "ceil_div", "align")
_CASTS = ("int", "uint", "long", "ulong", "size_t")
_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": lambda a, b: _fitting(a + b),
    "-": lambda a, b: _fitting(a - b),
    "*": lambda a, b: _fitting(a * b),
    "/": lambda a, b: _fitting(_divide(a, b)),
    "%": lambda a, b: a - b * _divide(a, b),
    "<<": lambda a, b: _fitting(a << _distance_shifted(b)),
    ">>": lambda a, b: a >> _distance_shifted(b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": lambda a, b: int(a == b),
    "!=": lambda a, b: int(a != b),
    "<": lambda a, b: int(a < b),
    "<=": lambda a, b: int(a <= b),
    ">": lambda a, b: int(a > b),
    ">=": lambda a, b: int(a >= b),
    "min": min,
    "max": max,
    "ceil_div": lambda a, b: _divide(a + b - 1, b),
    "align": lambda a, b: _fitting(_divide(a + b - 1, b) * b),
}
_TOKEN = re.compile(r"[\w.]+|\+\+|--|\|\||&&|[=!<>]=|<<|>>|\S", re.ASCII)
_NUMBER = re.compile(r"(0x[0-9a-f]{1,16}|0[0-7]{0,21}|[1-9]\d{0,18})u?l{0,2}u?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Expression:
    symbol: str | int
    """An operator or function if there are operands; otherwise a name or a number."""
    operands: tuple["Expression", ...] = ()

    def __call__(self, names: Names) -> int:
        symbol, operands = self.symbol, self.operands
        if not operands or isinstance(symbol, int):
            return symbol if isinstance(symbol, int) else names.get(symbol, 0)
        first = operands[0](names)
        if symbol == "&&":
            return int(bool(first and operands[1](names)))
        if symbol == "||":
            return int(bool(first or operands[1](names)))
        if symbol == "?":
            return operands[1 if first else 2](names)
        second = operands[1](names)
        if float in (type(first), type(second)) and symbol not in _COMPARISONS:
            raise ExpressionError("a real number can only be compared")
        return _BINARY[symbol](first, second)

    def __str__(self) -> str:
        parts = [f"({part})" if part.operands and part.symbol not in _FUNCTIONS else part for part in self.operands]
        if self.symbol in _FUNCTIONS and parts:
            return f"{self.symbol}({', '.join(map(str, self.operands))})"
        if self.symbol == "?":
            return "{} ? {} : {}".format(*parts)
        return f" {self.symbol} ".join(map(str, parts)) if parts else str(self.symbol)

    @cached_property
    def depth(self) -> int:
        return 1 + max((operand.depth for operand in self.operands), default=0)

    def _leaves(self) -> Iterator[str | int]:
        if not self.operands:
            yield self.symbol
        for operand in self.operands:
            yield from operand._leaves()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(leaf for leaf in self._leaves() if isinstance(leaf, str)))

    @cached_property
    def numbers(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(leaf for leaf in self._leaves() if isinstance(leaf, int)))

    def renamed(self, replace: Callable[[str], "Expression"]) -> "Expression":
        if self.operands:
            return _node(str(self.symbol), *(operand.renamed(replace) for operand in self.operands))
        return replace(self.symbol) if isinstance(self.symbol, str) else self

    def conjuncts(self) -> list["Expression"]:
        return [part for side in self.operands for part in side.conjuncts()] if self.symbol == "&&" else [self]

    def shortfall(self, names: Names) -> int:
        """0 if the expression holds; otherwise roughly how far its operands are from making it hold."""
        try:
            if self.symbol in ("&&", "||"):
                sides = [operand.shortfall(names) for operand in self.operands]
                return sum(sides) if self.symbol == "&&" else min(sides)
            if self(names):
                return 0
            if self.symbol in ("==", "<", "<=", ">", ">="):
                gap = math.ceil(abs(self.operands[0](names) - self.operands[1](names)))
                return gap + (self.symbol in ("<", ">"))
        except ExpressionError:
            pass
        return 1


def parse_list(text: str) -> tuple[Expression, ...]:
    """Expressions separated by commas."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"it is longer than the limit of {MAX_LENGTH} characters")
    parser = _Parser(_TOKEN.findall(" ".join(text.split())))
    expressions = [parser.expression(0)]
    while parser.take(","):
        expressions.append(parser.expression(0))
    if parser.tokens:
        raise parser.unexpected()
    return tuple(expressions)


def parse(text: str) -> Expression:
    first, *others = parse_list(text)
    if others:
        raise ExpressionError("expected one expression, not a list; join conditions with &&")
    return first


def _node(symbol: str, *operands: Expression) -> Expression:
    node = Expression(symbol, operands)
    if node.depth > MAX_DEPTH:
        raise ExpressionError(f"it chains more than the limit of {MAX_DEPTH} operators")
    return node


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens[::-1]

    def take(self, token: str) -> bool:
        return self.tokens[-1:] == [token] and bool(self.tokens.pop())

    def unexpected(self, wanted: str = "") -> ExpressionError:
        found = f"unexpected {self.tokens[-1][:40]!r}" if self.tokens else "it ends too soon"
        return ExpressionError(f"{found}; expected {wanted}" if wanted else found)

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected(repr(token))

    def expression(self, nesting: int) -> Expression:
        condition = self._binary(0, nesting)
        if not self.take("?"):
            return condition
        chosen = self.expression(nesting + 1)
        self.expect(":")
        return _node("?", condition, chosen, self.expression(nesting + 1))

    def _binary(self, level: int, nesting: int) -> Expression:
        left = self._operand(nesting)
        while self.tokens and _PRECEDENCE.get(self.tokens[-1], -1) >= level:
            symbol = self.tokens.pop()
            left = _node(symbol, left, self._binary(_PRECEDENCE[symbol] + 1, nesting))
        return left

    def _operand(self, nesting: int) -> Expression:
        if nesting > MAX_NESTING:
            raise ExpressionError(f"it nests deeper than the limit of {MAX_NESTING}")
        for sign, symbol, other in (("-", "-", 0), ("+", "+", 0), ("!", "==", 0), ("~", "^", -1)):
            if self.take(sign):
                return _node(symbol, Expression(other), self._operand(nesting + 1))
        if self.take("("):
            if self.tokens[-2:-1] == [")"] and self.tokens[-1] in _CASTS:
                del self.tokens[-2:]
                return self._operand(nesting + 1)
            inner = self.expression(nesting + 1)
            self.expect(")")
            return inner
        word = self.tokens[-1] if self.tokens else ""
        if number := _NUMBER.fullmatch(word):
            digits = number[1].lower()
            self.tokens.pop()
            return Expression(_fitting(int(digits, 16 if "x" in digits else 8 if digits[0] == "0" else 10)))
        if not (word.isascii() and word.isidentifier()):
            raise self.unexpected("a number or a macro")
        self.tokens.pop()
        if not self.take("("):
            return Expression(word)
        if word.lower() not in _FUNCTIONS:
            raise ExpressionError(f"there is no function {word[:40]!r}, only {', '.join(_FUNCTIONS)}")
        first = self.expression(nesting + 1)
        self.expect(",")
        second = self.expression(nesting + 1)
        self.expect(")")
        return _node(word.lower(), first, second)
