"""The one error that the specification raises, and the wording shared by its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class SpecError(ValueError):
    """A request breaks the rule of the specification that `label` names."""

    def __init__(self, label: str, message: str) -> None:
        super().__init__(label, message)
        self.label = label

    def __str__(self) -> str:
        return ": ".join(self.args)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not known, and offer the nearest names that are."""
    spellings = {candidate.lower(): candidate for candidate in known}
    name = name[:80]
    nearest = get_close_matches(name.lower(), spellings, n=3, cutoff=0.5)
    if nearest:
        return f"unknown {what} {name!r}; nearest: {', '.join(spellings[match] for match in nearest)}"
    some = ", ".join(list(spellings.values())[:12]) + (", ..." if len(spellings) > 12 else "")
    return f"unknown {what} {name!r}; known: {some or 'none'}"
