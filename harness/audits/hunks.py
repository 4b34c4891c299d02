"""Finds the functions that a diff of a C or C++ file lies in."""

import re
from collections.abc import Sequence

from pitchspec.harness.subjects.libraries.interface import HostFunction

_HUNK = re.compile(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@.*\n((?:[-+\\].*\n?)*)")
_NO_CODE = re.compile(r"\s*(//.*)?")
_END = re.compile(r"\s*}\s*(//.*)?")


def edited_functions(diff: str, text: str, functions: Sequence[HostFunction]) -> list[HostFunction] | None:
    """Gives None if the diff, which has no lines of context, may reach further: as a macro or a type does."""
    edited: set[HostFunction] = set()
    hunks, lines = _HUNK.findall(diff), ["", *text.split("\n")]
    # A constructor that the compiler has written lies on the lines of its class.
    functions = [each for each in functions if _END.fullmatch("".join(lines[each.lines.stop - 1 : each.lines.stop]))]
    for start, count, body in hunks:
        old, new = ([line[1:] for line in body.split("\n") if line[:1] == sign] for sign in "-+")
        before = int(start) - (count != "0")
        if any(line.lstrip().startswith("#") for line in (*old, *new)):
            return None
        if any(line.rstrip().endswith("\\") for line in (*lines[before : before + 1], *old, *new)):
            return None
        spans = [{number} for number, line in enumerate(new, int(start)) if not _NO_CODE.fullmatch(line)]
        if not all(map(_NO_CODE.fullmatch, old)):  # The code that is gone lay between two lines.
            spans.append({before, before + len(new) + 1})
        for span in spans:
            around = [each for each in functions if all(number in each.lines for number in span)]
            if not around:
                return None
            outermost = max((each.lines for each in around), key=len)
            edited.update(each for each in around if each.lines == outermost)
    return sorted(edited, key=lambda each: each.address) if hunks else None
