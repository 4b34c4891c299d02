"""Finds all of a header's mistakes, by reading it again without each one that it meets."""

from collections.abc import Callable, Iterator, Sequence

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.subjects.header.comments import MISTAKE, Entry, EntryError, split_items

from .kernel import Kernel

_MOST = 20
_OF_PAIRS = ("layouts", "dtypes", "defines")
_MAKE_NAMES = ("defines", "options", "like", "convention", "scratch_buffers")
"""Without one of these entries, a right name in another would seem unknown."""


class WrongHeader(CannotCheck):
    def __init__(self, mistakes: Sequence[str], rest: Sequence[Kernel] = ()) -> None:
        """`rest` is what the other entries declare, if more mistakes can be looked for in it."""
        super().__init__("\n".join(mistakes))
        self.rest = rest


def declared_by(entries: Sequence[Entry], declare: Callable[[Sequence[Entry]], list[Kernel]]) -> list[Kernel]:
    mistakes = [entry.text for entry in entries if entry.key == MISTAKE]
    origins = [f"{entry.origin}:" for entry in entries]

    def place(mistake: str) -> int:
        return next((n for n, origin in enumerate(origins) if mistake.startswith(origin)), len(origins))

    left, is_whole = [pair for entry in entries if entry.key != MISTAKE for pair in _pairs(entry)], True
    while len(mistakes) < _MOST:
        try:
            kernels = declare(left)
        except EntryError as error:
            mistakes.append(str(error))
            wrong = error.entry
            if wrong is None or wrong not in left or wrong.key in ("op", "operand_shapes"):
                break
            left = [each for entry in left for each in (_stand_in(entry) if entry == wrong else [entry])]
            is_whole &= wrong.key not in _MAKE_NAMES
        except CannotCheck:
            if not mistakes:  # After one, this may only follow from it.
                raise
            break
        else:
            if not mistakes:
                return kernels
            raise WrongHeader(sorted(mistakes, key=place), kernels if is_whole else ())
    raise WrongHeader(sorted(mistakes, key=place)[:_MOST])


def _pairs(entry: Entry) -> list[Entry]:
    items = split_items(entry.text) if entry.key in _OF_PAIRS and not entry.whole else []
    return [entry._replace(text=item) for item in items] if all("=" in item for item in items or [""]) else [entry]


def _stand_in(wrong: Entry) -> Iterator[Entry]:
    """A grid is required, and must have as many axes as the local size."""
    if wrong.key == "global_size":
        launches = (", ".join("1" * len(split_items(grid, ",")[:3])) or "1" for grid in wrong.text.split(";"))
        if (text := "; ".join(launches)) != wrong.text:
            yield wrong._replace(text=text)
