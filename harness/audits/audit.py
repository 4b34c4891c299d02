"""A run over a library's ops. Each variant is a task, and each op one result."""

import dataclasses
import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchspec.device.errors import CannotCheck, Crash, Hang, Unfit
from pitchspec.device.layer import shim
from pitchspec.device.sanitizer import toolchain
from pitchspec.device.system.machine import require_linux
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import LimitationKind, skipped
from pitchspec.harness.model.observer import Observer
from pitchspec.harness.model.report import Report
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.networks.layers import plain_name
from pitchspec.harness.runs.earlier import EarlierResults
from pitchspec.harness.runs.runner import Runner
from pitchspec.harness.runs.tasks import Check, Focus
from pitchspec.harness.search.detectors import DETECTORS
from pitchspec.harness.subjects.libraries import find_library, is_file, name_of, title_of
from pitchspec.harness.subjects.libraries.interface import Routine
from pitchspec.harness.subjects.libraries.process import Installed, close_processes, process_of, stand_in_for
from pitchspec.harness.subjects.libraries.reach import host_key, recall_reach
from pitchspec.harness.subjects.libraries.sources import forget_files
from pitchspec.harness.subjects.libraries.subject import library_subjects, op_of
from pitchspec.reference.errors import unknown

from .changes import Changes, changes_since
from .variants import merged

_FOCUSED_FACTOR = 5
"""How many times their usual cases the variants that launch a kernel in focus get."""
_MOST_FOCUSED = 2
"""A kernel's extra cases are shared out once more variants than this are known to launch it."""


@dataclass(frozen=True, kw_only=True)
class LibraryCheck(Check):
    """Its `path` is the name of the routines."""

    installed: Installed
    checkout: Path | None
    only: Focus | None = None
    elsewhere: frozenset[str] = frozenset()
    """The variants that are known to launch no kernel in focus."""
    factor: float = _FOCUSED_FACTOR
    dtypes: frozenset[str] = frozenset()
    """If there are any, a variant must have an operand of one of these types."""
    results: EarlierResults | None = None
    plans_launches = False

    @property
    def earlier(self) -> EarlierResults | None:
        focus = self.only and (sorted(self.only.kernels), sorted(self.only.files or ()), self.factor)
        return self.results and self.results.within(focus)

    @property
    def focus(self) -> Focus | None:
        return self.only

    @property
    def is_users(self) -> bool:
        return False

    def share_of(self, subject: Subject) -> float:
        return min(1, subject.share * self.factor) if self.only else subject.share

    def subjects(self) -> Sequence[Subject]:
        subjects = (each for each in _subjects(self.installed, str(self.path)) if each.name not in self.elsewhere)
        return [each for each in subjects if not self.dtypes or self.dtypes & _dtypes_of(each)]

    def replay_command(self, case: str, device: str | None) -> str:
        place = [f"./{self.checkout}" if str(self.checkout).startswith("-") else str(self.checkout)]
        name = self.installed.library
        words = ["audit", os.path.relpath(name) if is_file(name) else name, *(place if self.checkout else [])]
        words += ["--gpu", self.installed.gpu] if self.installed.gpu else []
        return shlex.join(["pitchspec", *words, *(["--device", device] if device else []), "--case", case])


@cache
def _subjects(installed: Installed, name: str) -> list[Subject]:
    return list(library_subjects(installed, name))


def _dtypes_of(subject: Subject) -> set[str]:
    return {form.dtype for form in subject.formats.values()}


def _chosen(routines: Sequence[Routine], ops: Sequence[str], case: Case | None) -> list[str]:
    """A routine's own name wins over another's alias."""
    chosen = []
    for op in ops:
        own = [each.name for each in routines if plain_name(each.name) == plain_name(op)]
        others = [
            each.name for each in routines if plain_name(op) in map(plain_name, (op_of(each).name, *each.aliases))
        ]
        if not own + others:
            raise CannotCheck(unknown("op", op, [each.name for each in routines]))
        chosen += own or others
    possible = [each.name for each in routines if case is None or op_of(each).name == case.op]
    return [name for name in dict.fromkeys(possible) if name in chosen or not ops]


class Audit(NamedTuple):
    library: str
    checkout: Path | None = None
    ops: Sequence[str] = ()
    kernels: Sequence[str] = ()
    since: str | None = None
    gpu: str | None = None
    dtypes: Sequence[str] = ()


def _forget_earlier_audits() -> None:
    """A program may edit a library between two audits."""
    close_processes()
    forget_files()
    for function in (find_library, stand_in_for, host_key, _subjects):
        function.cache_clear()


def library_checks(audit: Audit, case: Case | None, observer: Observer) -> list[LibraryCheck]:
    """Installs the library, and gives a check for each of the chosen ops."""
    require_linux()
    _forget_earlier_audits()
    library = find_library(name := name_of(audit.library))
    gpu = stand_in_for(name, audit.gpu)
    names = _chosen([each for each in library.routines if each.suits(gpu)], audit.ops, case)
    if not names:
        raise CannotCheck(f"the case is of no op of {title_of(name)}" + (" that --op names" if audit.ops else ""))
    with observer.preparing(title_of(name)):
        shim.library()
        made = library.install_for(audit.checkout, gpu) if library.install_for else library.install(audit.checkout)
    installed = Installed(name, made, audit.gpu)
    wanted = [detector for detector in DETECTORS if detector != "constants"]
    checks = [LibraryCheck(path=Path(n), installed=installed, checkout=audit.checkout, detectors=wanted) for n in names]
    if not (dtypes := frozenset(map(str.lower, audit.dtypes))):
        return checks
    known = {dtype for check in checks for subject in check.subjects() for dtype in _dtypes_of(subject)}
    if strange := dtypes - known:
        raise CannotCheck(unknown("type", min(strange), sorted(known)))
    return [dataclasses.replace(check, dtypes=dtypes) for check in checks]


def audit_with(runner: Runner, audit: Audit, observer: Observer | None = None) -> Report:
    checks = library_checks(audit, runner.case, observer := observer or Observer())
    installed = checks[0].installed
    runner.report.versions[installed.title] = installed.installation.version
    changes = None
    if audit.since is not None:
        changes = changes_since(audit.since, installed.installation, find_library(installed.library))
        installed = installed._replace(watched=changes.functions)
    if changes and not (changes.sources or changes.functions or changes.affects_host):
        runner.report.nothing_changed = True
        return runner.report
    places = [function.place for function in installed.watched]
    files = frozenset([*changes.sources, *places]) if changes and not changes.affects_host else None
    has_host = bool(changes and (places or changes.affects_signatures))
    focus = Focus(frozenset(audit.kernels), files, has_host) if audit.kernels or files else None
    results = None if runner.case else _earlier_results(installed)
    factor = 1 if places else _FOCUSED_FACTOR  # A function of the host may serve half of all variants.
    checks = [dataclasses.replace(c, only=focus, installed=installed, results=results, factor=factor) for c in checks]
    made = set[str]()
    if focus and not (runner.settings.shard or runner.settings.rerun or has_host):  # Shards must agree on the tasks.
        checks = _without_unaffected(checks, focus, made) if changes else _narrowed(checks, focus, made)
    runner.settings = dataclasses.replace(runner.settings, keep_going=True)
    is_narrowed = bool(audit.ops or audit.kernels or audit.dtypes or runner.case)
    try:
        settled = [] if is_narrowed or focus else _without_routines(installed)
        return runner.run(checks, settled, _ByOp(observer, quiet=focus is not None))
    finally:
        report = runner.report
        if changes:
            _name_unchecked(report, changes, is_narrowed or LimitationKind.unchecked_change in runner.settings.allow)
        _conclude(report, focus, made)
        report.nothing_changed = files is not None and not (report.results or report.unchecked or report.partial)


def _without_routines(installed: Installed) -> list[Result]:
    """Gives a result for each op that the library runs and that no routine calls."""
    library, reason = find_library(installed.library), "the library runs this op, and no routine calls it"
    try:
        names = process_of(installed).lacking() if library.lacking else ()
    except (CannotCheck, Crash, Hang, Unfit) as error:
        names, reason = ("(other ops)",), f"the library could not be asked which ops it runs: {error}"
    return [skipped(title := f"{installed.title} {name}", reason, kernel=title) for name in names]


def _earlier_results(installed: Installed) -> EarlierResults | None:
    """A routine that a user has added may depend on anything."""
    installation = installed.installation
    if not (installation.fingerprint and installation.kernels) or find_library(installed.library).extends:
        return None
    states = EarlierResults.states_of(filter(Path.is_file, installation.kernels.rglob("*")))
    try:
        start = process_of(installed).start_digest()
    except (CannotCheck, Crash, Hang, Unfit):  # Each variant will say so.
        return None
    tools = toolchain.fingerprint(), np.__version__, sys.version
    names = sorted(file for file in states if not Path(file).name.startswith("."))  # A new one may be included instead.
    return EarlierResults(ascii((host_key(installed), start, tools, os.getcwd(), names)), states)


def _without_unaffected(checks: Sequence[LibraryCheck], focus: Focus, made: set[str]) -> list[LibraryCheck]:
    """Leaves out the variants that are known to use no changed file, and adds their kernels to `made`."""
    elsewhere, results = set(), checks[0].results
    for check in checks if results and focus.files else ():
        for subject in check.subjects():
            known = recall_reach(check.installed, subject.name)
            if (
                known
                and results
                and results.has_files(known.files)
                and known.files.keys().isdisjoint(focus.files or ())
            ):
                elsewhere.add(subject.name)
                made.update(known.created)
    return [dataclasses.replace(check, elsewhere=frozenset(elsewhere)) for check in checks]


def _narrowed(checks: Sequence[LibraryCheck], focus: Focus, made: set[str]) -> list[LibraryCheck]:
    """Adds to `made` the kernels of the variants that it leaves out."""
    elsewhere, launching = set(), 0
    for check in checks:
        for subject in check.subjects():
            known = recall_reach(check.installed, subject.name)
            if known and not focus.kernels.isdisjoint(known.kernels):
                launching += 1
            elif known:
                elsewhere.add(subject.name)
                made.update(known.created)
    factor = max(1, _FOCUSED_FACTOR * _MOST_FOCUSED / max(launching, _MOST_FOCUSED))
    return [dataclasses.replace(check, elsewhere=frozenset(elsewhere), factor=factor) for check in checks]


def _name_unchecked(report: Report, changes: Changes, is_allowed: bool) -> None:
    checked: dict[str, set[str]] = defaultdict(set)
    for result in report.results:
        for name, files in result.kernel_files.items():
            checked[name].update(files)
    if is_allowed:
        report.warnings += [] if report.shards else changes.unchecked(checked)
    else:
        report.unchecked = list(changes.unchecked(checked))


def _conclude(report: Report, focus: Focus | None, made: set[str]) -> None:
    parts = defaultdict(list)
    for result in report.results:
        parts[result.kernel, result.device].append(result)
    made |= {name for result in report.results for name in result.unreached}
    report.results = [merged(each) for each in parts.values() if not (focus and _is_declined(each))]
    reached = {name for result in report.results for name in result.kernels}
    report.unreached = sorted(made - reached)
    missed = sorted(focus.kernels - reached) if focus and not (report.partial or report.shards) else []
    if focus and focus.files is not None:  # A kernel whose files are as they were needs no case.
        missed = [name for name in missed if name not in made]
    if missed and not any(result.status == "error" for result in report.results):
        report.error = f"no case launches {missed[0]}" if missed[0] in made else unknown("kernel", missed[0], made)


def _is_declined(parts: Sequence[Result]) -> bool:
    return all(part.status == "skipped" and not part.limitations for part in parts)


class _ByOp(Observer):
    """Passes a result on once all variants of its op are done."""

    def __init__(self, observer: Observer, quiet: bool) -> None:
        self._observer, self._quiet = observer, quiet
        self._parts: dict[tuple[str, str], list[Result]] = defaultdict(list)
        self.loaded, self.working, self.building = observer.loaded, observer.working, observer.building  # type: ignore[method-assign]
        self.found, self.updated = observer.found, observer.updated  # type: ignore[method-assign]

    def began(self, report: Report, blanks: Sequence[Result]) -> None:
        self._blanks = [(blank.kernel, blank.device) for blank in blanks]
        by_op = {(blank.kernel, blank.device): dataclasses.replace(blank, name=blank.kernel) for blank in blanks}
        self._observer.began(report, list(by_op.values()))

    def finished(self, result: Result) -> None:
        parts = self._parts[key := (result.kernel, result.device)]
        parts.append(result)
        if len(parts) == self._blanks.count(key) and not (self._quiet and _is_declined(parts)):
            self._observer.finished(merged(parts))
