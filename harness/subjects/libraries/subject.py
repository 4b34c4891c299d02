"""A routine of a library as a subject, for each variant that its header lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.host import Host
from pitchspec.harness.model.limitations import Limitation, LimitationKind, Limitations
from pitchspec.harness.model.op import Op
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.ops import find_op
from pitchspec.harness.subjects.header.comments import Entry
from pitchspec.harness.subjects.header.contract import CALLED_KEYS, contract_fields
from pitchspec.harness.subjects.header.entries import Entries
from pitchspec.harness.subjects.header.variants import variants_of
from pitchspec.reference.errors import unknown

from . import find_library
from .host import LibraryHost
from .interface import Routine
from .process import Installed, stand_in_for

_KEYS = (*CALLED_KEYS[1:], "in_place")
_find_op = cache(find_op)


@dataclass(frozen=True, kw_only=True, eq=False)
class LibrarySubject(Subject):
    may_be_empty = True

    installed: Installed
    routine: int

    def host(self, limitations: Limitations) -> Host:
        return LibraryHost(self, self.installed, self.routine, limitations)


def op_of(routine: Routine) -> Op:
    return routine.op if isinstance(routine.op, Op) else _find_op(routine.op, Path.cwd())


def library_subjects(installed: Installed, name: str) -> Iterator[LibrarySubject]:
    """Gives the subjects of all routines of that name."""
    library, title = find_library(installed.library), f"{installed.title} {name}"
    for number, routine in enumerate(library.routines):
        if routine.name != name or not routine.suits(stand_in_for(installed.library, installed.gpu)):
            continue
        header, op = {**library.header, **routine.header}, op_of(routine)
        if strange := header.keys() - set(_KEYS):
            raise CannotCheck(f"{title}: {unknown('header key', min(strange), _KEYS)}")
        lines = [Entry(key, text, title) for key, text in header.items()]
        inputs = [operand for operand in op.operands if operand.role == "input"]
        for variant in variants_of(title, op, lines):
            types = ",".join(form.dtype for form in variant.formats.values())
            named = variant._replace(name=f"{title}[{f'{routine.tag} {types}'.strip()}]")
            yield LibrarySubject(
                **contract_fields(Entries(op, lines), named, (), inputs),
                file_name=title,
                identity={"kernel": ".".join(filter(None, (name, routine.tag)))},
                aliases=(name, *routine.aliases),
                share=library.share * routine.share,
                fused=routine.fused,
                large_cases=routine.large_cases,
                caveats=(Limitation(LimitationKind.calls_left_out, routine.left_out),) if routine.left_out else (),
                installed=installed,
                routine=number,
            )
