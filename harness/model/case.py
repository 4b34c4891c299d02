"""A case: a few named values that fix shapes, paddings, data and the manner of the launch. It fits on a line."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from pitchspec.device.errors import CannotCheck

FORMAT = "v1"
LAUNCH = "launch"
"""What the line of a whole program's finding has in place of an op."""
_MAX_LINE = 4000

Value = int | float | str
Values = Mapping[str, Any]
"""Every setting of a case, defaults included."""

DATA_KINDS: tuple[str, ...] = ("integers", "reals", "wide", "ties", "limits", "specials", "tiny", "far", "positive")
DATA_KINDS += ("offset", "matching", "masked", "zeros", "ends", "vast", "spike")
UNBOUNDED_KINDS = ("specials", "limits", "far", "masked", "vast")
"""The kinds of data that hold infinities, or numbers whose products are infinite."""
FILLS = ("nan", "noise", "huge")
DRY = "dry"
"""The `launch` of a case for which only a library's host is run."""
BUILDS = ("shared", "constants")
WIDTH = "sub_group.width"
"""The setting for a kernel that asks for no width. The dot keeps it apart from every op's own names."""
WIDTHS = (8, 16, 32, 64)


@dataclass(frozen=True)
class Case:
    """`str(case)` is its line, and `Case.parse` reads one."""

    op: str
    settings: tuple[tuple[str, Value], ...]
    """The settings that a line needs to say. The others have their defaults."""

    def __str__(self) -> str:
        return " ".join([FORMAT, self.op, *(f"{key}={quote(str(value), ':+/')}" for key, value in self.settings)])

    @classmethod
    def parse(cls, line: str) -> "Case":
        if len(line) > _MAX_LINE:
            raise CannotCheck(f"a case line may be at most {_MAX_LINE} characters long")
        words = re.sub(r"\s*=\s*", "=", " ".join(line.strip().strip("'\"").split())).split()
        if words and re.fullmatch(r"v\d+", words[0]) and words[0] != FORMAT:
            raise CannotCheck(f"the case line is in format {words[0]}, which needs a later release of pitchspec")
        if len(words) < 2 or words[0].lower() != FORMAT:
            raise CannotCheck(f"a case line begins with `{FORMAT}` and the op; pass the whole line, in quotes")
        settings: dict[str, Value] = {}
        for word in words[2:]:
            key, equals, text = word.partition("=")
            if not equals or key in settings:
                raise CannotCheck(f"in the case line, {word!r} is no name=value pair, or repeats a name")
            settings[key] = _value(unquote(text))
        return cls(words[1], tuple(settings.items()))


def _value(text: str) -> Value:
    """A number only if it is written as Python writes one, so that the line survives a round trip."""
    for number in (int, float):
        try:
            value: float = number(text)
        except ValueError:
            continue
        if str(value) == text and (number is int or math.isfinite(value)):
            return value
    return text
