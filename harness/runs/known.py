"""Cases that are remembered between runs: failures that a user has pinned, and counterexamples found before."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text
from pitchspec.device.system import cache
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.subject import Subject

from .tasks import Task

_PIN = re.compile(r"(?:(.*?)[\s:]+)??['\"]?(v\d+\s+\w+(?:\s+[\w.]+\s*=.*)?)", re.IGNORECASE)
_MAX_SAVED = 8


class Pin(NamedTuple):
    file: str
    """Empty for any kernel."""
    case: Case
    origin: str
    """`file:line`."""

    def matches(self, space: CaseSpace) -> bool:
        return self.concerns(space.subject) and space.names_variant(self.case)

    def concerns(self, subject: Subject) -> bool:
        named, actual = (
            [part for part in PurePath(name.replace("\\", "/")).parts if part != ".."]
            for name in (self.file, subject.file_name)
        )
        shared = min(len(named), len(actual))
        return not named or self.file == subject.name or named[-shared:] == actual[-shared:]


def read_pins(path: Path) -> list[Pin]:
    """Each line is a kernel's file, which may be left out, and a case line. `#` starts a comment."""
    pins = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if text := " ".join(re.sub(r"(^|\s)#.*", "", line).split()):
            match = _PIN.fullmatch(text) if len(text) < 5000 else None
            try:
                if not match:
                    raise CannotCheck("expected `FILE: CASE LINE`; start a comment or a title with #")
                pins.append(Pin(_file_in(match[1] or ""), Case.parse(match[2]), f"{path}:{number}"))
            except CannotCheck as error:
                raise CannotCheck(f"{path}:{number}: {error}") from None
    return pins


def _file_in(text: str) -> str:
    """A report's `case:` and `replay:` lines may be pasted whole."""
    if replay := re.fullmatch(r"(?:replay: ?)?pitchspec (run|check|audit) (.*)--case", text, re.IGNORECASE):
        first = re.match(r"'[^']*'|\S*", replay[2])
        return first[0].strip("'") if first and replay[1].lower() == "check" else ""
    return re.sub(r"(^|[\s:]+)case$", "", text, flags=re.IGNORECASE).strip("'\"")


def unmatched(pins: Sequence[Pin], subjects: Sequence[Subject]) -> list[str]:
    """A warning for each pin that is of none of the subjects, as after a file is renamed."""
    space, warnings = functools.cache(CaseSpace), []
    for pin in pins:
        concerned = [subject for subject in subjects if pin.concerns(subject)]
        if not any(subject.op.name == pin.case.op and pin.matches(space(subject)) for subject in concerned):
            what = f"no variant that was checked has the op and formats of '{pin.case}'"
            why = what if concerned or not pin.file else f"{pin.file} was not checked"
            warnings.append(f"{pin.origin}: this known failure matches nothing: {why}")
    return warnings


def _key(task: Task, device: str | None) -> str:
    """Each device has its own, or what one finds would depend on whether another had run before it."""
    return f"{task.check.path.resolve()} {task.name.removeprefix(str(task.check.path))} {device}"


def saved_cases(task: Task, device: str | None, section: str = "counterexamples") -> list[str]:
    return (cache.recall(section, _key(task, device)) or b"").decode().splitlines()


def save_corpus(task: Task, device: str | None, lines: Sequence[str]) -> None:
    """Keeps the cases that took the kernel's branches."""
    cache.keep("corpus", _key(task, device), "\n".join(lines).encode())


def save_case(task: Task, device: str | None, line: str) -> None:
    newest_first = dict.fromkeys([line, *saved_cases(task, device)])
    cache.keep("counterexamples", _key(task, device), "\n".join([*newest_first][:_MAX_SAVED]).encode())
