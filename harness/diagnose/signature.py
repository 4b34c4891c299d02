"""What a known-failures file says of a fault, so that it is known again after its code has moved."""

from typing import NamedTuple, Self

from pitchspec.device.source.files import quoted_texts
from pitchspec.device.source.tokens import blank_comments
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.result import Finding

from .known_fault import may_show_as

_MOST_QUOTED = 400


class Signature(NamedTuple):
    """A part that is empty is not compared. A file may have none at all."""

    kind: str = ""
    kernels: tuple[str, ...] = ()
    at: tuple[str, ...] = ()
    """The text of each of its lines, without their numbers."""
    elements: int = 0
    """How many elements are wrong, where arithmetic is exact and so any device gives the same."""

    @classmethod
    def of(cls, finding: Finding) -> Self:
        texts = quoted_texts(finding.source)
        is_exact = dict(Case.parse(finding.case).settings).get("data", "integers") == "integers"
        elements = len(finding.marks.wrong) if finding.marks and is_exact and not finding.source else 0
        return cls(
            finding.kind,
            tuple(finding.kernels),
            tuple(" ".join(text.split())[:_MOST_QUOTED] for text in texts),
            elements,
        )

    def fits(self, finding: Finding) -> bool:
        other = Signature.of(finding)
        if self.kernels and self.kernels != other.kernels:
            return False
        if self.at and other.at:
            return _code(self.at) == _code(other.at) and (not self.kind or may_show_as(self.kind, other.kind))
        return (
            self.kind in ("", other.kind)
            and not (self.kind and other.at)
            and other.elements <= (self.elements or other.elements)
        )


def _code(lines: tuple[str, ...]) -> set[str]:
    return {"".join(blank_comments(line).split()) for line in lines}
