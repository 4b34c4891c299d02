"""The whole numbers in a source, at which one path of a kernel may hand over to another."""

import operator
import re
from collections.abc import Sequence

from .tokens import whole_number

_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "%", "case"}
_FOLDS = {"*": operator.mul, "/": operator.floordiv, "+": operator.add, "-": operator.sub, "<<": operator.lshift}
_FOLDABLE = [re.compile(rf" (\d{{1,9}}) ({signs}) ([1-9]\d{{0,8}})(?= )") for signs in ("[*/]", "[-+]")]
_FOLDABLE.append(re.compile(r" (\d{1,9}) (<<) (\d\d?)(?= )"))
_BRACKETED = re.compile(r"(?<![\w\])]) \( (\d+) \)")
_MAX_FOLDS = 8


def numbers_in(tokens: Sequence[str]) -> dict[int, bool]:
    """Gives each number, and those that constant expressions come to, with whether it is a limit."""
    text = " " + " ".join(str(whole_number(token) or token) for token in tokens if token[0] not in "\"'") + " "
    found: dict[int, bool] = {}
    for _ in range(_MAX_FOLDS):
        words = text.split()
        for place, word in enumerate(words):
            if word.isdecimal() and len(word) < 20:
                found[int(word)] = found.get(int(word)) or _is_limit(words, place)
        if (folded := _folded(text)) == text:
            break
        text = folded
    return found


def _is_limit(words: Sequence[str], place: int) -> bool:
    """Whether the number is compared with, an argument of min or max, an array's length or a variable's value."""
    before, after = words[max(0, place - 1)], words[min(place + 1, len(words) - 1)]
    if before in _COMPARISONS or after in _COMPARISONS or (before, after) in (("[", "]"), ("=", ";")):
        return True
    return (before == "(" or after == ")") and not {"min", "max", "clamp"}.isdisjoint(words[max(0, place - 12) : place])


def _folded(text: str) -> str:
    text = _BRACKETED.sub(r" \1", text)
    for pattern in _FOLDABLE:
        text = pattern.sub(lambda match: f" {abs(_FOLDS[match[2]](int(match[1]), int(match[3])))}", text)
    return text
