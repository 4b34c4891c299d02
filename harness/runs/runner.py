"""A whole run: checks become tasks, tasks are shared out, and their results fill a report."""

import dataclasses
import hashlib
import math
import platform
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from importlib.metadata import distributions
from typing import Self

from pitchspec.device.errors import CannotCheck
from pitchspec.device.system.machine import require_linux
from pitchspec.device.worker.backend import watching_builds
from pitchspec.harness.execute.backends import Backends
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import refuse_limitations
from pitchspec.harness.model.observer import Observer
from pitchspec.harness.model.report import Report
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.networks.onnx_models import read_models
from pitchspec.harness.search.detectors import DETECTORS
from pitchspec.harness.search.options import SearchOptions
from pitchspec.harness.user_code.worker import users_code_ends_by
from pitchspec.reference.errors import unknown

from .job import Job, blank_result
from .known import pins_of, unmatched, update_pins
from .pool import in_parallel
from .tasks import Check, Task, tasks_of

_PREPARED = 8
"""The number of later jobs whose first builds are begun with each job, which keeps the compiler busy."""


class Runner:
    """Keeps its workers from one call to the next."""

    def __init__(self, settings: Settings, backends: Backends | Mapping[str | None, Backends] | None = None) -> None:
        """`backends` stand in for the devices that the settings name."""
        self.settings = settings
        if strange := [name for name in settings.require if name not in DETECTORS]:
            raise CannotCheck(unknown("detector", strange[0], DETECTORS))
        if not backends:
            require_linux()
            backends = Backends.for_devices(settings.device)
        self.backends: Mapping[str | None, Backends] = {None: backends} if isinstance(backends, Backends) else backends
        packages = ("pitchspec", "numpy", "hypothesis", "pyopencl")
        versions = {name: found.version for name in packages for found in distributions(name=name)}
        self.report = Report(
            seed=settings.seed, versions=versions | {"python": platform.python_version()}, shards=settings.shards
        )
        if settings.update_known_failures:
            self.settings = dataclasses.replace(settings, keep_going=True)
        self._pins = pins_of(settings)
        self._model_layers = read_models(settings.shapes_from, settings.dims) if settings.shapes_from else None
        self.case = None if settings.case is None else Case.parse(settings.case)
        self._announced: set[tuple[str, ...]] = set()
        self._deadline = time.time() + (settings.time_budget or math.inf)

    def __enter__(self) -> Self:
        for backends in self.backends.values():
            backends.main.start()
        return self

    def __exit__(self, *_: object) -> None:
        for backends in self.backends.values():
            backends.close()

    def _devices(self) -> dict[str, str | None]:
        """Gives how each device was asked for, by its label. Two of a kind are told apart by their numbers."""
        found = {backends.main.device: wanted for wanted, backends in self.backends.items()}
        labels = [device.label for device in found]
        named = {
            d.label if labels.count(d.label) == 1 else "{} at {}:{}".format(d.label, *d.position): d for d in found
        }
        facts = ("name", "platform", "runtime", "opencl", "kind")
        self.report.devices = [{"label": n, **{fact: getattr(d, fact) for fact in facts}} for n, d in named.items()]
        return {label: found[device] for label, device in named.items()}

    def job(self, task: Task, device: str | None, seconds: float = math.inf) -> Job:
        options = SearchOptions(**vars(self.settings), deadline=time.time() + seconds)
        return Job(task, device, options, self._pins, self.case, self._model_layers)

    def run(
        self,
        checks: Sequence[Check],
        settled: Sequence[Result] = (),
        observer: Observer | None = None,
        first: Collection[str] = (),
    ) -> Report:
        """`settled` results need no device, and `first` names tasks to begin with.

        If this is interrupted, `report` holds what there is so far.
        """
        report, observer = self.report, observer or Observer()
        report.partial = True
        with users_code_ends_by(self._deadline):
            tasks, settled = self._tasks(checks, settled)
        observer.loaded()
        is_partial = self.case or any(check.focus for check in checks)
        report.warnings = [] if is_partial else unmatched(self._pins, [subject for _, subject in tasks])
        shard, shards = self.settings.part
        devices = self._devices() if tasks else {}
        # Neighbours in the list cost about the same, so dealing them out in turn evens the shards out.
        work = [(task, subject, label) for label in devices for task, subject in tasks][shard - 1 :: shards]
        work.sort(key=lambda item: item[0].name not in first)
        blanks = [blank_result(subject, label, task.check.suite) for task, subject, label in work]
        whole = [task.name for task, _ in tasks], len(devices), self.settings.examples, self.settings.large
        report.work = hashlib.sha256(ascii(whole).encode()).hexdigest()[:16]
        settled = settled if shard == 1 else []
        observer.began(report, [*settled, *blanks])
        for result in settled:
            report.results.append(result)
            self._finish(result, observer)

        def job_for(place: int) -> Job:
            task, _, label = work[place]
            shares = [other.check.share_of(subject) for other, subject, _ in work[place:]]
            part = min(1, self.settings.jobs * shares[0] / sum(shares))
            return self.job(task, devices[label], (self._deadline - time.time()) * part)

        if self.settings.jobs > 1 and len(work) > 1:
            self._run_in_parallel(blanks, job_for, observer)
        else:
            for place, (_, subject, label) in enumerate(work):
                if work[1:] and self._deadline == math.inf:
                    for later in range(len(work))[_PREPARED * place :][:_PREPARED]:
                        job_for(later).prepare(work[later][1], self.backends[devices[work[later][2]]])
                self.perform(job_for(place), subject, label, observer)
        report.partial = False
        if self.settings.known_failures and self.settings.update_known_failures:
            results = {(result.name, result.device): result for result in report.results}
            checked = [(subject, results.get((subject.name, label))) for label in devices for _, subject in tasks]
            observer.updated(update_pins(self.settings.known_failures, [] if self.case else self._pins, checked))
        return report

    def perform(self, job: Job, subject: Subject, label: str, observer: Observer) -> Result:
        result = blank_result(subject, label, job.task.check.suite)
        self.report.results.append(result)
        with watching_builds(lambda: observer.building(result)):
            job.perform(subject, self.backends[job.device], result, lambda: self._progress(result, observer))
        self.backends[job.device].main.require_sound()  # A job meets a broken runtime, but the whole run ends at it.
        self._finish(result, observer)
        return result

    def _progress(self, result: Result, observer: Observer) -> None:
        """Tells of each fault before it is shrunk, unless it looks like one that was told of, or a known failure."""
        for finding in result.findings:
            look = result.kernel if finding.kernels else result.name, result.device, finding.kind, *finding.kernels
            is_like_known = any((each.kind, each.kernels) == (finding.kind, finding.kernels) for each in result.known)
            if look not in self._announced and not is_like_known:
                self._announced.add(look)
                observer.found(result, finding)
        observer.working(result)

    def _finish(self, result: Result, observer: Observer) -> None:
        refuse_limitations(result, self.settings.allow, self.settings.strict)
        observer.finished(result)

    def _run_in_parallel(self, blanks: list[Result], job_for: Callable[[int], Job], observer: Observer) -> None:
        for backends in self.backends.values():
            backends.main.require_sound()
        self.__exit__()
        first = len(self.report.results)
        self.report.results += blanks
        with closing(in_parallel(blanks, job_for, self.settings.jobs)) as results:
            for place, result, is_final in results:
                self.report.results[first + place] = result
                if is_final:
                    self._finish(result, observer)
                else:
                    self._progress(result, observer)

    def _tasks(
        self, checks: Sequence[Check], settled: Sequence[Result]
    ) -> tuple[list[tuple[Task, Subject]], list[Result]]:
        found = [item for check in checks for item in tasks_of(check)]
        tasks = list({item[0].name: item for item in found if isinstance(item, tuple)}.values())
        settled = [*settled, *(item for item in found if isinstance(item, Result))]
        if self.case and tasks:
            tasks = [(task, subject) for task, subject in tasks if CaseSpace(subject).names_variant(self.case)]
            if not tasks:
                raise CannotCheck("the case's op, layouts, types or defines are not those of any variant of the kernel")
        return tasks, settled
