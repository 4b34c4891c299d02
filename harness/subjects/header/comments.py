"""Reads the `key: value` comment block of a kernel file. What the values mean is left to `declaration`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.tokens import COMMENT_OR_STRING, blank_comments
from pitchspec.harness.model.expression import ExpressionError
from pitchspec.reference.errors import SpecError, unknown

from .keys import CUMULATIVE, KEYS
from .prose import is_formats, is_sentence, is_value_of

MAX_COMMENT_LINES = 2000

_KEY_LINE = re.compile(r"([A-Za-z]\w*(?:[\s-]+\w+){0,2})\s*:(?!//)(.*)")
_FORGOTTEN_COLON = re.compile(r"(\w+)\s*(=|\s[A-Z][A-Z\d_]|\s[\d(]|\s\w+ ?=|\s(?P<last>\S+)$)")
_CONTINUES = re.compile(r"&&|[|?:,(]|\w+\s*=|(?:[-+*/%&^]|[=!<>]=|<+|>+)\s*(?:[A-Z][A-Z\d]*_|[\d(])")
_UNFINISHED = ("&&", "||", ",", "+", "-", "*", "/", "%", "?", ":", "(", "=", "|", "\\")
_FIRST_KEYS = {key for key in KEYS if "_" not in key} | {
    *("global_size", "local_size", "input_padding", "input_tail", "output_tail", "index_bits", "sub_group_size")
}
"""The keys of the first release. Any later key has an underscore, so that it leaves older prose alone."""
_LATER_KEYS = KEYS.keys() - _FIRST_KEYS
_RARE_KEYS = {key for key in KEYS if "_" in key} | {"layouts", "dtypes", "defines", "precondition", "convention"}
"""The keys that prose is unlikely to begin with."""
_OPERAND_PAIR = re.compile(r"\b(?:input\d+|output|weights) ?= ?\w+(?:$|[|,]| \w+ ?=)", re.IGNORECASE)


UNFILLED = re.compile(r"(?:^|(?<=[,;\s]))((?:\w+=)?\?)(?=\s*(?:[,;]|$|\w+=(?!=)))")
"""What `pitchspec init` writes where it has no guess."""
MISTAKE = ""
"""The key of an entry that stands for a line which could not be read. Its text says why."""


class Entry(NamedTuple):
    key: str
    text: str
    origin: str
    """`file:line`, or the flag."""
    folder: Path = Path()
    """Where relative paths start."""
    whole: bool = False
    """Whether the text is one item as it stands, as after `-D` or `-I`, and not a list to be split."""
    given: object = None
    """What a Python caller gave, where the text only says how a header would name it."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the origin before any complaint about the value."""
        try:
            yield
        except (CannotCheck, ExpressionError, SpecError) as error:
            raise EntryError(f"{self.origin}: {self.key}: {error.args[-1]}", self) from None


class EntryError(CannotCheck):
    def __init__(self, message: str, entry: Entry | None = None) -> None:
        super().__init__(message)
        self.entry = entry


@dataclass(frozen=True)
class _Line:
    number: int
    column: int
    text: str
    following: str = ""
    """The text of the comment's next line."""

    @cached_property
    def name(self) -> str:
        """What stands before the colon, spelt as a key would be."""
        match = _KEY_LINE.match(self.text)
        return re.sub(r"[\s-]+", "_", match[1].lower())[:80] if match else ""

    @property
    def value(self) -> str:
        return self.text.partition(":")[2].strip() or self.following

    @cached_property
    def key(self) -> str:
        """The key that the line sets, if it is in a header."""
        if self.name not in _LATER_KEYS:
            return self.name if self.name in KEYS else ""
        is_exact = self.text.lower().startswith(self.name)
        return self.name if is_value_of(self.name, self.value) or (is_exact and not is_sentence(self.value)) else ""

    @cached_property
    def means_key(self) -> bool:
        """Whether it sets a key, or looks like an attempt to."""
        if self.key or _nearest(self.name, _FIRST_KEYS):
            return True
        later = _nearest(self.name, _LATER_KEYS, 0.8 if "_" in self.name else 0.9)  # `Parameters` is a word.
        return bool(later) and is_value_of(later, self.value)


def _nearest(name: str, keys: Iterable[str], likeness: float = 0.8) -> str:
    return next(iter(get_close_matches(name, keys, 1, likeness)), "") if name else ""


_Block = list[_Line]


def read_header(path: Path, text: str) -> list[Entry]:
    """The entries of the comment block that holds `op:`; none if there is no such block."""
    entries = _read(path, text)[0]
    if mistakes := [entry.text for entry in entries if entry.key == MISTAKE]:
        raise CannotCheck("\n".join(mistakes))
    return entries


def header_with_flags(path: Path, text: str, flags: Sequence[Entry]) -> list[Entry]:
    """The header's entries and then the flags. It is a mistake if a line of the header lies elsewhere."""
    header, others = _read(path, text)
    entries, code = [*header, *flags], blank_comments(text)
    said = {(entry.key, "".join(entry.text.split())) for entry in entries}
    replaced = {flag.key for flag in flags} - set(CUMULATIVE)
    for line in others:
        is_moot = line.key in replaced or (line.key, "".join(line.value.split())) in said
        if not is_moot and _is_stray(line, code):
            place = f"the header, which begins at {header[0].origin}" if header else "a header, which needs `op:`"
            advice = "move it there, or put a further // before it if it is a remark"
            entries.append(
                _mistake(f"{path}:{line.number}", f"`{line.text[:60]}` is not read as part of {place}; {advice}")
            )
    return entries


def _mistake(origin: str, text: str) -> Entry:
    return Entry(MISTAKE, f"{origin}: {text}", origin)


def _is_stray(line: _Line, code: str) -> bool:
    """Whether a comment line that was not read is plainly a header's, though perhaps misspelt or with no colon."""
    if line.name and line.means_key and is_value_of(_nearest(line.name, KEYS), line.value, code):
        return True
    word, _, rest = line.text.partition(" ")
    if word.lower() == "options":
        return is_value_of("options", rest.lstrip("= "))
    pairs = rest if word.lower() in ("layouts", "dtypes") else line.value if line.name else line.text
    return bool(_OPERAND_PAIR.match(pairs)) and is_formats(pairs)


def _read(path: Path, text: str) -> tuple[list[Entry], list[_Line]]:
    """The entries, and the comment lines that gave none."""
    runs = [list(map(_linked, run)) for run in _comment_runs(text)]
    header = _the_header(path, runs)
    entries: list[Entry] = []
    mistakes: list[Entry] = []
    taken: list[_Line] = []
    column = 0
    for line in header:
        # After the first key, one word before a colon is never prose.
        is_word = bool(entries and line.name and re.match(r"\w+\s*:", line.text))
        origin, key = f"{path}:{line.number}", line.name if is_word else line.key
        bare = _FORGOTTEN_COLON.match(line.text)
        value, is_argument = line.text.partition(":")[2].strip(), bool(entries) and entries[-1].key == "arguments"
        is_argument = is_argument and entries[-1].text[-1:] in ("", ",")  # A parameter may be called `data`.
        if key in KEYS:
            if key not in CUMULATIVE and any(entry.key == key for entry in entries):
                mistakes.append(_mistake(origin, f"{key} is given twice"))
            entries.append(Entry(key, value, origin, path.parent))
            column = line.column
        elif bare and (word := bare[1].lower()) in KEYS and not is_argument and (entries or _is_rare(word, bare)):
            mistakes.append(_mistake(origin, f"write `{word}: value`, with a colon"))
            entries.append(Entry(word, line.text[len(word) :].lstrip("= "), origin, path.parent))
        elif entries and _continues(entries[-1].text, column, line):
            joined = f"{entries[-1].text.removesuffix(chr(92))} {line.text}".strip()
            entries[-1] = entries[-1]._replace(text=joined)
        elif line.means_key or is_word or (line.name and _OPERAND_PAIR.search(line.text)):
            mistakes.append(_mistake(origin, unknown("header key", line.name, KEYS)))
            entries += [Entry(meant, value, origin, path.parent)] if (meant := _nearest(line.name, KEYS)) else []
        else:
            continue
        taken.append(line)
    read, entries = set(taken), [*entries, *mistakes, *_repeats(entries)]
    return entries, [line for run in runs for block in run for line in block if line not in read]


def _is_rare(key: str, bare: re.Match[str]) -> bool:
    return key in _RARE_KEYS and not bare["last"]


def _linked(block: _Block) -> _Block:
    return [replace(line, following=after.text) for line, after in pairwise(block)] + block[-1:]


def _continues(value: str, column: int, line: _Line) -> bool:
    if line.means_key:
        return False
    hangs = line.column > column and not line.name
    return hangs or not value or value.endswith(_UNFINISHED) or bool(_CONTINUES.match(line.text))


def _repeats(entries: list[Entry]) -> Iterator[Entry]:
    """The later pair would win, and what the earlier one lists would go unchecked."""
    seen = set()
    for entry in entries:
        for item in split_items(entry.text) if entry.key in ("layouts", "dtypes", "defines") else ():
            name = item.partition("=")[0]
            if (pair := (entry.key, name if entry.key == "defines" else name.lower())) in seen:
                yield _mistake(entry.origin, f"{entry.key}: {name[:40]} is given twice; list variants as a|b")
            seen.add(pair)


def _comment_runs(text: str) -> Iterator[list[_Block]]:
    """Comments with only white space between them, cut into blocks at blank lines and at each `/* */`."""
    run: list[_Block] = []
    end, number, after_slashes = 0, 1, False
    for comment in COMMENT_OR_STRING.finditer(text):
        gap = text[end : comment.start()]
        number += gap.count("\n")
        if gap.strip() and run:
            yield [block for block in run if block]
            run = []
        if comment[0].startswith("/"):
            slashes = comment[0].startswith("//")
            if not (run and slashes and after_slashes and gap.count("\n") == 1):
                run.append([])
            run[-1] += _lines_of(comment[0], number, gap.rpartition("\n")[2] if not slashes else "")
            after_slashes = slashes
        number += comment[0].count("\n")
        end = comment.end()
    yield [block for block in run if block]


def _lines_of(comment: str, number: int, margin: str) -> Iterator[_Line]:
    """Gives a comment's lines without its marks, the stars of a box around it, and remarks after a further `//`."""
    lines = (" " * len(margin.expandtabs()) + comment).split("\n")
    if comment.startswith("/*"):
        boxed = len(lines) > 2 and all(line.rstrip().endswith("*") for line in lines[1:-1])
        lines[-1] = lines[-1].removesuffix("*/").rstrip("*")
        lines = [line.rstrip().rstrip("*") for line in lines] if boxed else lines
    for offset, line in enumerate(line.expandtabs() for line in lines):
        rest = line.lstrip().lstrip("/*!")
        words = re.sub(r"\s//.*", "", rest).strip()
        if words.strip("-=*#~_+/ "):
            # A licence behind `///` is no further in than a key behind `//`.
            marks = max(0, len(line.lstrip()) - len(rest) - 2) if comment.startswith("//") else 0
            yield _Line(number + offset, len(line) - len(rest.lstrip()) - marks, words)


def _the_header(path: Path, runs: list[list[_Block]]) -> _Block:
    """The group that has `op:` and most keys. Failing that, one whose other keys show that it is meant as a header."""
    groups = [(group, {line.key for line in group} & KEYS.keys()) for run in runs for group in _groups(path, run)]
    found = [(group, keys) for group, keys in groups if "op" in keys]
    found = found or [(group, keys) for group, keys in groups if keys & {"global_size", "layouts", "dtypes"}]
    complete = [group for group, keys in found if len(keys) > 1]
    if len(complete) > 1:
        first, second = (next(line.number for line in group if line.key) for group in complete[:2])
        raise CannotCheck(f"{path}:{second}: a file has one header, and there is one at line {first}")
    return next(iter(complete or [group for group, keys in found if "op" in keys]), [])


def _groups(path: Path, run: list[_Block]) -> Iterator[_Block]:
    """Blocks that hold a key, joined where a blank line merely parts one key from the next."""
    group: _Block = []
    for block in run:
        if group and _carries_on(group[-1], block[0]):
            group += block
        else:
            yield group
            group = list(block) if any(line.key for line in block) else []
        if len(group) > MAX_COMMENT_LINES:
            raise CannotCheck(f"{path}:{group[0].number}: the comment is past the limit of {MAX_COMMENT_LINES} lines")
    yield group


def _carries_on(before: _Line, line: _Line) -> bool:
    return line.means_key or before.text.endswith(_UNFINISHED[:3]) or line.text.startswith(("&&", "|"))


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
