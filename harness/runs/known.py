"""Reads and updates a known-failures file."""

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text
from pitchspec.device.system import cache
from pitchspec.harness.diagnose.signature import Signature
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import LAUNCH, Case
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.model.wording import counted
from pitchspec.reference import SpecError

_PIN = re.compile(r"(?:(.*?)[\s:]+)??['\"]?(v\d+\s+\w+(?:\s+[\w.]+\s*=.*)?)", re.IGNORECASE)
_PART = re.compile(r"(kind|kernels|at|elements) ?:(?! ?['\"]?v\d+ ) ?(.*)", re.IGNORECASE)


_MAX_LINE = 5000


class Pin(NamedTuple):
    file: str
    """Empty for any kernel."""
    case: Case
    origin: str
    """`file:line`."""
    lines: tuple[int, ...] = ()
    """The numbers of its line, and of those of its signature."""
    signature: Signature = Signature()

    def matches(self, space: CaseSpace) -> bool:
        return self.concerns(space.subject) and space.names_variant(self.case)

    def concerns(self, subject: Subject) -> bool:
        named, actual = (
            [part for part in PurePath(name.replace("\\", "/")).parts if part != ".."]
            for name in (self.file, subject.file_name)
        )
        shared = min(len(named), len(actual))
        return not named or self.file == subject.name or named[-shared:] == actual[-shared:]


def pins_of(settings: Settings) -> list[Pin]:
    """A file that cannot be updated is refused at once, and so before a long run."""
    path, updates = settings.known_failures, settings.update_known_failures
    if path and updates and not os.access(path.parent, os.W_OK):
        raise CannotCheck(f"cannot write {path}; name a file in a writable folder")
    return read_pins(path) if path and (path.exists() or not updates) else []


def read_pins(path: Path) -> list[Pin]:
    """A pin is a kernel's file, which may be left out, and a case line. The lines after it may give its signature."""
    pins: list[Pin] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        text = " ".join(re.sub(r"(^|\s)#.*", "", line).split())
        try:
            if len(line) < _MAX_LINE and pins and (part := _PART.fullmatch(" ".join(line.split()))):
                signature = _with_part(pins[-1].signature, part[1].lower(), part[2])
                pins[-1] = pins[-1]._replace(lines=(*pins[-1].lines, number), signature=signature)
            elif match := len(text) < _MAX_LINE and _PIN.fullmatch(text):
                pins.append(Pin(_file_in(match[1] or ""), Case.parse(match[2]), f"{path}:{number}", (number,)))
            elif text:
                raise CannotCheck("expected `FILE: CASE LINE`; start a comment or a title with #")
        except CannotCheck as error:
            raise CannotCheck(f"{path}:{number}: {error}") from None
    return pins


def _with_part(signature: Signature, key: str, text: str) -> Signature:
    if key == "at":  # A `#` may be the source's own.
        return signature._replace(at=(*signature.at, text))
    text = text.partition("#")[0].strip()
    if key == "kernels":
        return signature._replace(kernels=tuple(text.replace(",", " ").split()))
    if key == "kind":
        return signature._replace(kind=text.lower())
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise CannotCheck(f"`elements` is a count, not {text[:40]!r}")
    return signature._replace(elements=int(text))


def _file_in(text: str) -> str:
    """A report's `case:` and `replay:` lines may be pasted whole."""
    if replay := re.fullmatch(r"(?:replay: ?)?pitchspec (run|check|audit) (.*)--case", text, re.IGNORECASE):
        first = re.match(r"'[^']*'|\S*", replay[2])
        return first[0].strip("'") if first and replay[1].lower() == "check" else ""
    return re.sub(r"(^|[\s:]+)case$", "", text, flags=re.IGNORECASE).strip("'\"")


def unmatched(pins: Sequence[Pin], subjects: Sequence[Subject]) -> list[str]:
    """A warning for each pin that is of none of the subjects, as after a file is renamed."""
    space, warnings = functools.cache(CaseSpace), []
    for pin in (pin for pin in pins if pin.case.op != LAUNCH):
        concerned = [subject for subject in subjects if pin.concerns(subject)]
        if not any(subject.op.name == pin.case.op and pin.matches(space(subject)) for subject in concerned):
            what = f"no variant that was checked has the op and formats of '{pin.case}'"
            why = what if concerned or not pin.file else f"{pin.file} was not checked"
            warnings.append(f"{pin.origin}: this known failure matches nothing: {why}")
    return warnings


def update_pins(path: Path, pins: Sequence[Pin], checked: Sequence[tuple[Subject, Result | None]]) -> str:
    """Rewrites the file for a run's results, and says what has changed. A result is None if it is another shard's.

    Comments stay, and so does each pin that the run could not judge.
    """
    unlisted, signed, gone = _entries(checked), {}, []
    for pin in pins:
        verdicts = [
            _verdict(pin, *each) for each in checked if pin.concerns(each[0]) and each[0].op.name == pin.case.op
        ]
        failing = {line: found for each in verdicts if isinstance(each, dict) for line, found in each.items()}
        is_specific = pin.file or "kernel" in dict(pin.case.settings)
        for line in failing:
            unlisted.pop(line, None)
        if len(signatures := set(failing.values())) == 1 and pin.signature == Signature():
            (signed[pin],) = signatures
        if not failing and is_specific and "gone" in verdicts and "unknown" not in verdicts:
            gone.append(pin)
    return rewrite_pins(path, signed, gone, [*unlisted.items()])


def rewrite_pins(
    path: Path, signed: Mapping[Pin, Signature], gone: Sequence[Pin], added: Sequence[tuple[str, Signature]]
) -> str:
    """Gives some pins their signatures, removes some and adds some. It says what has changed."""
    old = read_text(path).split("\n") if path.exists() else []
    dropped = {number for pin in gone for number in pin.lines}
    lines = {number: line for number, line in enumerate(old, 1) if number not in dropped}
    for pin, signature in signed.items():
        lines[pin.lines[0]] += "".join(f"\n{line}" for line in _signature_lines(signature))
    new = [line for entry, signature in added for line in (entry, *_signature_lines(signature))]
    text = "".join(f"{line}\n" for line in [*"\n".join(lines.values()).rstrip().splitlines(), *new])
    try:
        if not path.exists() or text != "\n".join(old):
            cache.write_atomically(path, text.encode(errors="replace"))
    except OSError as error:
        raise CannotCheck(f"cannot write {path}: {error.strerror}") from None
    return f"{path}: {counted(len(added), 'known failure')} added, {len(gone)} removed"


def _entry(subject: Subject, case: str) -> str:
    """A case of a suite or a library names its kernel by itself."""
    return case if "kernel" in subject.identity else f"{subject.file_name}: {case}"


def _entries(checked: Sequence[tuple[Subject, Result | None]]) -> dict[str, Signature]:
    results = ((subject, result) for subject, result in checked if result)
    return {
        _entry(subject, each.case): Signature.of(each)
        for subject, result in results
        for each in result.known + result.findings
    }


def _verdict(
    pin: Pin, subject: Subject, result: Result | None
) -> dict[str, Signature] | Literal["gone", "unknown", ""]:
    """Gives the pin's entry if it still fails as it did in this subject, and nothing if it is not of this variant."""
    if not pin.matches(space := CaseSpace(subject)):
        return ""
    try:
        case = str(space.case(space.read(pin.case)))
    except (CannotCheck, SpecError):
        return "unknown"
    if result and (still := [each for each in result.known if each.case == case]):
        return {_entry(subject, case): Signature.of(still[0])}
    return "gone" if result and (result.findings or str(pin.case) in result.unexpected_passes) else "unknown"


def _signature_lines(signature: Signature) -> Iterator[str]:
    kind, kernels, at, elements = signature
    parts = [("kind", kind), ("kernels", ", ".join(kernels)), *(("at", text) for text in at), ("elements", elements)]
    return (f"    {key}: {value}" for key, value in parts if value)
