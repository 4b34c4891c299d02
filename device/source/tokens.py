"""The lexer of C: comments, directives and tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

STRING = r""""(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?"""
COMMENT_OR_STRING = re.compile(rf"//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|{STRING}", re.DOTALL)
TOKEN = re.compile(rf"{STRING}|\.?\d(?:[eEpP][-+]|[\w.])*|\w+|<<=?|>>=?|\+\+|--|->|[-+*/%&|^<>=!]=|&&|\|\||\S")
"""Matches the tokens of a text that holds no comments."""
_DIRECTIVE = re.compile(r"^[ \t\f\v]*(#[ \t]*(\w*)((?:\\\n|.)*))", re.MULTILINE)
_INTEGER = re.compile(r"(0x[0-9a-f]{1,16}|0[0-7]{0,21}|[1-9]\d{0,18})u?l{0,2}u?", re.IGNORECASE | re.ASCII)


class Directive(NamedTuple):
    word: str
    rest: str
    """What follows the word, with comments and strings blanked."""
    start: int
    end: int
    """The places of its `#`, and of the end of its last line."""

    @property
    def names(self) -> list[str]:
        return names_in(self.rest)


def blank_comments(text: str) -> str:
    """Turns comments and string literals into spaces, so that positions and lines are kept."""
    return COMMENT_OR_STRING.sub(lambda match: "\n".join(" " * len(line) for line in match[0].split("\n")), text)


def directives(text: str) -> Iterator[Directive]:
    for match in _DIRECTIVE.finditer(blank_comments(text)):
        yield Directive(match[2], match[3], *match.span(1))


def names_in(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text) if token.isidentifier()]


def whole_number(token: str) -> int | None:
    if not (match := _INTEGER.fullmatch(token)):
        return None
    digits = match[1].lower()
    return int(digits, 16 if "x" in digits else 8 if digits[0] == "0" else 10)
