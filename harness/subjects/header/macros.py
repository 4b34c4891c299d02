"""Names in a header's expressions: its defines and the source's own macros are put in place, and the rest are ours."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from pitchspec.device.source.tokens import names_in
from pitchspec.harness.model.expression import Expression, ExpressionError, parse, parse_list

_ARRAY = re.compile(r"\( ?(int|float) ?\[ ?\] ?\) ?\{(.*)\}")
_MAX_SUBSTITUTIONS = 100
_FUNCTIONS = {"ceil_div", "align"}
"""Those of a header's expressions that OpenCL C lacks."""


def own_macros(macros: Mapping[str, set[str]], prefixes: Collection[str]) -> dict[str, str]:
    """The macros that a source defines in just one way. A stand-in for one of a tensor's constants is left out."""
    single = {name: min(bodies) for name, bodies in macros.items() if len(bodies) == 1}
    return {name: body for name, body in single.items() if body and name.partition("_")[0] not in prefixes}


class Macros:
    def __init__(self, bodies: Mapping[str, str], settings: Collection[str] = (), keeps_case: bool = False) -> None:
        """The op's `settings` go by their own names. Other names are put in capitals, unless it `keeps_case`."""
        self._bodies, self._settings, self._keeps_case = bodies, settings, keeps_case
        self._substitutions = 0
        self.origins: dict[str, tuple[str, str]] = {}
        """Where each of our macros was first named, and how it was spelt there."""

    def read_list(self, text: str, most: int, origin: str) -> tuple[Expression, ...]:
        expressions = parse_list(text)
        if len(expressions) > most:
            raise ExpressionError("join conditions with &&" if most == 1 else f"there are more than {most} axes")
        return tuple(self.resolve(expression, origin) for expression in expressions)

    def resolve(self, expression: Expression, origin: str) -> Expression:
        self._substitutions = 0
        try:
            return expression.renamed(lambda name: self._meaning(name, origin))
        except RecursionError:
            raise ExpressionError("its macros nest too deeply; does one name itself?") from None

    def _meaning(self, name: str, origin: str) -> Expression:
        if name in self._settings and name not in self._bodies and name.upper() not in self._bodies:
            return Expression(name)
        macro = name if self._keeps_case else name.upper()
        body = self._bodies.get(name) or self._bodies.get(macro)
        if body in (None, macro):
            self.origins.setdefault(macro, (origin, name))
            return Expression(macro)
        self._substitutions += 1
        if self._substitutions > _MAX_SUBSTITUTIONS:
            raise ExpressionError(f"its macros expand more than {_MAX_SUBSTITUTIONS} times; does {name} name itself?")
        try:
            inner = parse(str(body))
        except ExpressionError:
            raise ExpressionError(f"{name} is {str(body)[:40]!r}, which is no integer expression") from None
        return inner.renamed(lambda name: self._meaning(name, origin))


def over_our_macros(defines: Mapping[str, str]) -> dict[str, Expression]:
    """The defines that may stand for our macros, as `WIDTH=INPUT0_SIZE_X` does. An array's symbol is its type.

    One may name another.
    """
    found, macros = {}, Macros(defines, keeps_case=True)
    for name, text in defines.items():
        with suppress(ExpressionError):
            array = _ARRAY.fullmatch(text)
            written = Expression(f"{array[1]}[]", parse_list(array[2])) if array else parse(text)
            expression = macros.resolve(written, "")
            if expression.names or not _FUNCTIONS.isdisjoint(names_in(text)):
                found[name] = expression
    return found
