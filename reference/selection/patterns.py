"""POSIX basic regular expressions, as benchdnn's `--match` takes them.

Python's `re` can backtrack without end, so a match here follows all positions at once, as the bits of an integer.
"""

import re
import string
from collections.abc import Callable
from functools import cache, lru_cache, reduce

from ..errors import SpecError

Step = Callable[[str, int], int]
"""From a text and the positions reached in it, to those reached after one more part of the pattern."""

_CLASSES = {
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "digit": "0-9",
    "xdigit": "0-9a-fA-F",
    "lower": "a-z",
    "upper": "A-Z",
    "blank": r" \t",
    "space": r"\s",
    "punct": re.escape(string.punctuation),
}
_SET = r"\[\^?+\]?+(?:\[:\w+:\]|[^\]])*+\]"
_TOKEN = re.compile(rf"{_SET}|\\\{{[0-9]{{0,3}}(?:,[0-9]{{0,3}})?\\\}}|\\.|.", re.DOTALL)
_REPEATS = {"*": (0, None), r"\+": (1, None), r"\?": (0, 1)}


def search(pattern: str, text: str) -> bool:
    return bool(compiled(pattern)(text, (2 << len(text)) - 1))


@lru_cache(64)
def compiled(pattern: str) -> Step:
    return _alternatives(_TOKEN.findall(pattern)[::-1], inner=False)


def _alternatives(tokens: list[str], inner: bool) -> Step:
    """Takes tokens from the end of the list, up to the end of the group."""
    branches: list[list[Step]] = [[]]
    repeatable = False
    while tokens and not (inner and tokens[-1] == r"\)"):
        token, steps = tokens.pop(), branches[-1]
        if repeats := repeatable and _repeats(token):
            steps.append(_repeated(steps.pop(), *repeats))
            if tokens and _repeats(tokens[-1]):
                raise _refused("it repeats a repetition")
        elif token == r"\|":
            branches.append([])
        elif token == "^" and not steps:
            steps.append(lambda text, at: at & 1)
        elif token == "$" and tokens[-1:] in ([], [r"\)"], [r"\|"]):
            steps.append(lambda text, at: at & 1 << len(text))
        elif token == r"\(" and not inner:
            steps.append(_alternatives(tokens, inner=True))
            if not tokens:
                raise _refused(r"a \( is not closed")
            tokens.pop()
        else:
            steps.append(_character(token))
        repeatable = bool(branches[-1]) and not (token == "^" and len(steps) == 1)

    def either(text: str, at: int) -> int:
        return reduce(int.__or__, (reduce(lambda at, step: at and step(text, at), steps, at) for steps in branches))

    return either


def _repeats(token: str) -> tuple[int, int | None] | None:
    if not (token.startswith(r"\{") and token.endswith(r"\}")):
        return _REPEATS.get(token)
    least, comma, most = token[2:-2].partition(",")
    return int(least or 0), int(most) if most else None if comma else int(least or 0)


def _repeated(step: Step, least: int, most: int | None) -> Step:
    def repeated(text: str, at: int) -> int:
        for _ in range(min(least, len(text) + 1)):
            at = at and step(text, at)
        reached, count = at, least
        while at and (most is None or count < most):
            at = step(text, at) & ~reached
            reached, count = reached | at, count + 1
        return reached

    return repeated


def _character(token: str) -> Step:
    if token.startswith("[") and len(token) > 1:
        body = re.sub(r"\[:(\w+):\]|[\[\]\\&~|]", _within_a_set, token[1:-1])
        one = f"[{body}]"
    elif token in (".", r"\w", r"\W", r"\s", r"\S"):
        one = token
    elif token in ("[", "\\") or re.fullmatch(r"\\[0-9(){}<>bB`']", token):
        raise _refused(f"{token} is out of place; back-references, word edges and nested groups are not taken")
    else:
        one = re.escape(token[-1])
    try:
        matches = cache(re.compile(one, re.DOTALL).match)
    except re.error as error:
        raise _refused(f"{token}: {error.msg}") from None
    places = lru_cache(1)(lambda text: sum(1 << n for n, character in enumerate(text) if matches(character)))
    return lambda text, at: (at & places(text)) << 1


def _within_a_set(found: re.Match[str]) -> str:
    if found[1] and found[1] not in _CLASSES:
        raise _refused(f"there is no class {found[0]}")
    return _CLASSES[found[1]] if found[1] else re.escape(found[0])


def _refused(reason: str) -> SpecError:
    return SpecError("benchdnn.options", f"--match is no basic regular expression: {reason}")
