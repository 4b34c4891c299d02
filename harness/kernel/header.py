"""Reads the `key: value` comment block of a kernel file. What the values mean is left to `variants`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source import COMMENT_OR_STRING
from pitchspec.reference.errors import SpecError, unknown

from ..expression import ExpressionError
from .keys import CUMULATIVE, KEYS

_KEY_LINE = re.compile(r"([A-Za-z]\w*(?:[ \t-]+\w+){0,2})\s*:(?!//)(.*)")
_FORGOTTEN_COLON = re.compile(r"(\w+)\s*(=|\s[A-Z\d(]|\s\w+=)")
_CONTINUES = re.compile(r"&&|\|\||[?:,(]|\w+\s*=")
_UNFINISHED = ("&&", "||", ",", "+", "-", "*", "/", "%", "?", ":", "(", "=", "|", "\\")


class Entry(NamedTuple):
    key: str
    text: str
    origin: str
    """`file:line`, or the flag."""
    folder: Path = Path()
    """Where relative paths start."""
    whole: bool = False
    """Whether the text is one item as it stands, as after `-D` or `-I`, and not a list to be split."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the origin before any complaint about the value."""
        try:
            yield
        except (CannotCheck, ExpressionError, SpecError) as error:
            raise CannotCheck(f"{self.origin}: {self.key}: {error.args[-1]}") from None


class _Line(NamedTuple):
    number: int
    text: str

    @property
    def key(self) -> str:
        """The key that the line would set, known or not."""
        match = _KEY_LINE.match(self.text)
        return re.sub(r"[\s-]+", "_", match[1].lower()) if match else ""

    @property
    def means_key(self) -> bool:
        """Whether it sets a key, or looks like an attempt to."""
        key = self.key
        return key in KEYS or bool(key and get_close_matches(key, KEYS, 1, 0.8))


def read_header(path: Path, text: str) -> list[Entry]:
    """The entries of the comment block that holds `op:`; none if there is no such block."""
    headers = [header for run in _comment_runs(text) if (header := _header_in(run))]
    lines = max(headers, key=lambda header: sum(line.key in KEYS for line in header), default=[])
    entries: list[Entry] = []
    for line in lines:
        origin, key = f"{path}:{line.number}", line.key
        if key in KEYS:
            if key not in CUMULATIVE and any(entry.key == key for entry in entries):
                raise CannotCheck(f"{origin}: {key} is given twice")
            entries.append(Entry(key, line.text.partition(":")[2].strip(), origin, path.parent))
        elif (bare := _FORGOTTEN_COLON.match(line.text)) and bare[1].lower() in KEYS and bare[1].lower() != "data":
            raise CannotCheck(f"{origin}: write `{bare[1].lower()}: value`, with a colon")
        elif entries and _continues(entries[-1].text, line):
            joined = f"{entries[-1].text.removesuffix(chr(92))} {line.text}".strip()
            entries[-1] = entries[-1]._replace(text=joined)
        elif line.means_key or (entries and key.count("_") <= line.text.partition(":")[0].count("_") and key):
            raise CannotCheck(f"{origin}: {unknown('header key', key, KEYS)}")
    return entries


def _continues(value: str, line: _Line) -> bool:
    if line.means_key:
        return False
    return not value or value.endswith(_UNFINISHED) or bool(_CONTINUES.match(line.text))


def _comment_runs(text: str) -> Iterator[list[list[_Line]]]:
    """Comments with only white space between them, cut into blocks at blank lines and at each `/* */`."""
    run: list[list[_Line]] = []
    end, number, after_slashes = 0, 1, False
    for comment in COMMENT_OR_STRING.finditer(text):
        gap = text[end : comment.start()]
        number += gap.count("\n")
        if gap.strip() and run:
            yield run
            run = []
        if comment[0].startswith("/"):
            slashes = comment[0].startswith("//")
            if not (run and slashes and after_slashes and gap.count("\n") == 1):
                run.append([])
            for offset, line in enumerate((comment[0] if slashes else comment[0].removesuffix("*/")).split("\n")):
                words = re.sub(r"\s//.*", "", line.lstrip().lstrip("/*!")).strip()
                run[-1] += [_Line(number + offset, words)] * bool(words)
            after_slashes = slashes
        number += comment[0].count("\n")
        end = comment.end()
    yield run


def _header_in(run: list[list[_Line]]) -> list[_Line]:
    """The block with `op:`, and its neighbours for as long as they begin with a key."""
    blocks = [block for block in run if block]
    first = last = next((n for n, block in enumerate(blocks) if any(line.key == "op" for line in block)), -1)
    if first < 0:
        return []
    while first > 0 and blocks[first - 1][-1].means_key:
        first -= 1
    while last + 1 < len(blocks) and _carries_on(blocks[last][-1], blocks[last + 1][0]):
        last += 1
    return [line for block in blocks[first : last + 1] for line in block]


def _carries_on(before: _Line, line: _Line) -> bool:
    return line.means_key or before.text.endswith(_UNFINISHED[:3]) or line.text.startswith(_UNFINISHED[:2])


def split_items(text: str, separators: str = " \t,") -> list[str]:
    """Cut at separators outside brackets and quotes. Spaces around `=` and `|` do not separate."""
    items, depth, quoted = [""], 0, False
    for character in re.sub(r" ?([=|]) ?", r"\1", " ".join(text.split())):
        quoted ^= character == '"'
        depth += (character in "({") - (character in ")}")
        if character in separators and depth <= 0 and not quoted:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]
