"""Runs the C preprocessor over a source, to learn about it, and to see the functions that its macros make."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

import pcpp

from .code import Code, blank_directives, tokens_of
from .source import blank_comments

MAX_EXPANDED_TOKENS = 10**6
_SIGNS = set("+-*/%<>=!&|^")

Given = Mapping[str, object]
"""Macros from outside the source. A macro's parameters are part of its key. Numbers are put into conditions only."""


class _TooLong(Exception):
    """The macros expand past the limit."""


class Asked(NamedTuple):
    """What a reading depends on."""

    values: tuple[str, ...]
    defined: tuple[str, ...]
    unexpanded: frozenset[str] = frozenset()
    """The names in the code that no text from outside replaced."""

    def answers(self, given: Given) -> tuple[object, ...]:
        return *map(given.get, self.values), *(name in given for name in self.defined)


class Preprocessor:
    """Reads one text under many sets of macros, and anew only where they differ in one that it asks for."""

    def __init__(self, text: str, prelude: str = "", undecided: Callable[[str], bool] = lambda name: False) -> None:
        """A condition on an `undecided` name keeps all of its branches."""
        self._text, self._prelude, self._undecided = text, prelude, undecided
        self._readings: dict[Asked, dict[tuple[object, ...], Code]] = {}

    def read(self, given: Given) -> tuple[Code, Asked]:
        texts = _names(tuple([head for head, body in given.items() if type(body) is str]))
        for asked, readings in self._readings.items():
            if asked.unexpanded.isdisjoint(texts) and (code := readings.get(asked.answers(given))):
                return code, asked
        reading = _Reading(given, self._undecided)
        code = reading.code(self._prelude, self._text)
        asked = Asked(tuple(sorted(reading.values)), tuple(sorted(reading.defined)), frozenset(reading.sought - texts))
        self._readings.setdefault(asked, {})[asked.answers(given)] = code
        return code, asked


@lru_cache(256)
def _names(heads: tuple[str, ...]) -> frozenset[str]:
    return frozenset(head.partition("(")[0] for head in heads)


@cache
def evaluated(arguments: str) -> tuple[int, ...]:
    """Whole-number expressions with commas between them. Empty if any is no such thing."""
    try:
        values = [pcpp.Evaluator(_lexer().clone())(argument) for argument in arguments.split(",")]
        return tuple(int(value.value()) for value in values)
    except Exception:  # The library has no error of its own.
        return ()


class _Macros(dict[str, Any]):
    """Defines a macro from outside when it is first looked for: there are hundreds, of which a source uses few."""

    def __init__(self, supply: Callable[[str], None]) -> None:
        self._supply = supply

    def __contains__(self, name: object) -> bool:
        if not super().__contains__(name):
            self._supply(str(name))
        return super().__contains__(name)


@cache
def _lexer() -> Any:
    return pcpp.parser.default_lexer()


class _Reading(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, given: Given, undecided: Callable[[str], bool]) -> None:
        self._given, self._undecided = given, undecided
        self._texts = {head.partition("(")[0]: head for head, body in given.items() if isinstance(body, str)}
        self._own: dict[str, set[str]] = {}
        self._lines: set[int] = set()
        self._removed: set[str] = set()
        self._in_doubt: set[str] = set()
        self._branch_in_doubt = False
        self._expanded = 0
        self._unread = ""
        self._for_compiler: dict[int, str] = {}
        self.sought: set[str] = set()
        self.values: set[str] = set()
        self.defined: set[str] = set()
        super().__init__(_lexer().clone())
        self.macros = _Macros(self._supply)
        self.auto_pragma_once_enabled = False

    def code(self, prelude: str, text: str) -> Code:
        try:
            list(self.parsegen(prelude))
            self._own.clear()
            self._lines.clear()
            # The library would end a line at a form feed too.
            output = self._expansion(text.replace("\f", " ").replace("\v", " "))
        except _TooLong:
            output, self._unread = blank_comments(text), f"its macros expand past {MAX_EXPANDED_TOKENS} tokens"
        except Exception:  # The library has no error of its own for a malformed directive.
            output, self._unread = blank_comments(text), "a directive or macro is malformed, or nests too deeply"
        return Code(tokens_of(blank_directives(output)), frozenset(self._lines), self._own, self._unread, output)

    def _expansion(self, text: str) -> str:
        lines: list[list[str]] = [[] for _ in range(text.count("\n") + 1)]
        number, last = 1, None
        at_line_start, in_directive = True, False
        for token in self.parsegen(text):
            word = token.value
            if word.strip():
                in_directive |= at_line_start and word == "#"
                at_line_start = False
                if not in_directive:
                    self._lines.add(token.lineno)
                number = min(max(number, token.lineno), len(lines))
                # Signs that meet through a macro stay two tokens.
                if last and {last.value[-1], word[0]} <= _SIGNS and last.lexpos + len(last.value) != token.lexpos:
                    lines[number - 1].append(" ")
            elif word == "\n":
                at_line_start, in_directive = True, False
            lines[number - 1].append(word if word.strip() else " ")
            last = token if word.strip() else None
        return "\n".join(self._for_compiler.get(n) or "".join(words).strip() for n, words in enumerate(lines, 1))

    def _supply(self, name: str) -> None:
        self.sought.add(name)
        if name in self._texts and name not in self._removed and not self._undecided(name):
            head = self._texts.pop(name)
            self.values.add(head)
            super().define(f"{head} {self._given[head]}")

    def define(self, tokens: Any) -> None:
        if isinstance(tokens, str):
            super().define(tokens)
            return
        name, has_parameters = tokens[0].value, tokens[1:2] and tokens[1].value == "("
        body = "" if has_parameters else " ".join("".join(token.value for token in tokens[1:]).split())
        self._own.setdefault(name, set()).add(body)
        self._lines.add(tokens[0].lineno)
        if self._branch_in_doubt:
            self.undef(tokens)
        else:
            super().define(tokens)

    def undef(self, tokens: Any) -> None:
        self._removed.add(tokens[0].value)
        if self._branch_in_doubt:
            self._in_doubt.add(tokens[0].value)
        super().undef(tokens)

    def expand_macros(self, tokens: list[Any], expanding_from: Any = ()) -> Any:
        self._expanded += len(tokens) + 1 if expanding_from else 0
        if self._expanded > MAX_EXPANDED_TOKENS:
            raise _TooLong
        return super().expand_macros(tokens, list(expanding_from))

    def include(self, tokens: list[Any], _: object) -> Iterator[Any]:
        """Those that could be found are in place already."""
        if not self._branch_in_doubt:
            self._unread = f"#include {''.join(token.value for token in tokens)[:80]} is left to the compiler"
        yield from ()

    def on_directive_handle(self, directive: Any, _: object, in_doubt: bool, __: object) -> bool | None:
        """None keeps the directive among the tokens."""
        self._branch_in_doubt = in_doubt
        return None if in_doubt and directive.value == "define" else True

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *_: object) -> bool:
        if directive.value in ("pragma", "error"):
            # As in Clang, a loop's count is expanded and an extension's name is not.
            words = self.expand_macros(tokens) if tokens and tokens[0].value == "unroll" else tokens
            text = " ".join("".join(token.value for token in words).split())
            self._for_compiler[directive.lineno] = f"#{directive.value} {text}"
        return True

    def on_error(self, *_: object) -> None:
        """The compiler will say it better."""

    def on_unknown_macro_in_defined_expr(self, token: Any) -> bool | None:
        if token.value in self._in_doubt or self._undecided(token.value):
            return None
        self.defined.add(token.value)
        return token.value in self._given and token.value not in self._removed

    def on_unknown_macro_in_expr(self, name: str) -> int | None:
        if name in self._in_doubt or self._undecided(name):
            return None
        self.values.add(name)
        value = self._given.get(name)
        return value if isinstance(value, int) and name not in self._removed else int(name == "true")

    def on_unknown_macro_function_in_expr(self, _: str) -> None:
        """Such as `__has_builtin`, which only the compiler can answer."""
