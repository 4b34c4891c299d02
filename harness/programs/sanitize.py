"""`pitchspec sanitize`: a report with one result for each kernel that a command launches, and one for its host."""

import math
import os
import platform
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version

from pitchspec.device.layer.mistakes import Mistake
from pitchspec.device.layer.resident import Broken, Message, NotRun, Tally
from pitchspec.device.layer.stand_in import DEFAULT, find_gpu
from pitchspec.device.layer.supervisor import Supervisor
from pitchspec.device.system.machine import require_linux
from pitchspec.harness.diagnose.signature import Signature
from pitchspec.harness.model.case import LAUNCH, Case
from pitchspec.harness.model.file_coverage import joined, lines_not_run
from pitchspec.harness.model.limitations import LimitationKind, Limitations, refuse_limitations
from pitchspec.harness.model.observer import Observer
from pitchspec.harness.model.report import Report
from pitchspec.harness.model.result import Finding, Result
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.runs.known import Pin, pins_of, rewrite_pins
from pitchspec.reference.errors import unknown

from .causes import Causes
from .command import Command
from .coverage import files_of, written_out
from .sources import Sources

HOST = "the host"
"""The name of the result for mistakes that concern no one kernel."""


class Sanitizing:
    def __init__(self, words: Sequence[str], gpu: str | None, kernels: Sequence[str], settings: Settings) -> None:
        require_linux()
        self._words, self._kernels, self._settings, self._gpu = words, kernels, settings, find_gpu(gpu or DEFAULT)
        self._sources = Sources(words)
        self._causes = Causes(self._sources, words, ["--gpu", gpu] if gpu else [])
        self._pins = [pin for pin in pins_of(settings) if pin.case.op == LAUNCH]
        self._failing: set[Pin] = set()
        self._results: dict[str, Result] = {}
        self._made: set[str] = set()
        self._label = f"{self._gpu.name} (sanitizer)"
        device = {"name": self._gpu.name, "platform": self._gpu.platform, "runtime": "pitchspec", "kind": "sanitizer"}
        self.report = Report(
            devices=[{"label": self._label, "opencl": "{}.{}".format(*self._gpu.opencl), **device}],
            versions={"pitchspec": version("pitchspec"), "python": platform.python_version()},
            partial=True,
        )

    def run(self, observer: Observer) -> None:
        """If this is interrupted, the report holds what there is so far."""
        with Supervisor(self._gpu) as supervisor:
            command = Command(self._words, supervisor)
            try:
                self._take(command.messages(time.monotonic() + (self._settings.time_budget or math.inf)), observer)
                self.report.partial, self.report.error = False, command.failure
                self.report.warnings += [
                    f"{name} outlives the command, and what it launches from now on is not checked"
                    for name in supervisor.other_processes()
                ]
            except TimeoutError:
                self.report.error = "the command was still running when the time budget ended"
            finally:
                self._take(command.stop(), observer)
                self._conclude(observer)

    def _result(self, kernel: str) -> Result:
        """The result of a kernel that `--kernel` leaves out is not in the report."""
        if kernel not in self._results:
            self._results[kernel] = result = Result(
                name=kernel or HOST, kernel=kernel, status="passed", device=self._label
            )
            self.report.results += [result] if not self._kernels or kernel in self._kernels else []
        return self._results[kernel]

    def _take(self, messages: Iterable[Message], observer: Observer) -> None:
        for message in messages:
            if isinstance(message, Broken):
                self._add(message.launch.kernel, self._causes.of_kernel(message), observer)
            elif isinstance(message, Mistake) and message.kind:
                is_of_rival = message.rival in self._kernels and message.kernel not in self._kernels
                self._add(message.rival if is_of_rival else message.kernel, self._causes.of_host(message), observer)
            elif isinstance(message, Mistake):
                self.report.warnings += [each.message for each in self._causes.of_host(message)]
            elif isinstance(message, NotRun):
                Limitations(self._result(message.kernel).limitations).add(LimitationKind.not_sanitized, message.reason)
            elif isinstance(message, Tally):
                self._count(message)

    def _add(self, kernel: str, findings: Iterable[Finding], observer: Observer) -> None:
        if self._kernels and kernel not in self._kernels:
            return
        for finding in findings:
            result, pins = self._result(kernel), [pin for pin in self._pins if _is_of(pin, finding)]
            self._failing.update(pins)
            (result.known if pins else result.findings).append(finding)
            if not pins:
                result.status = "failed"
                observer.found(result, finding)

    def _count(self, tally: Tally) -> None:
        self._made.update(tally.launches)
        for kernel, count in (+tally.launches).items():
            result = self._result(kernel)
            result.cases = result.sanitized = result.cases + count
            result.kernels = [kernel]
        if self._settings.json or self._settings.html or self._settings.lcov or self._settings.strict:
            for (units, kernel), counted in tally.coverage.items():
                self._results[kernel].files += files_of(self._sources, units, *counted)

    def _conclude(self, observer: Observer) -> None:
        report, settings = self.report, self._settings
        launched = {kernel for kernel, result in self._results.items() if result.cases}
        report.unreached = sorted(self._made - launched)
        is_whole = not (report.partial or report.error)
        mended = [pin for pin in self._pins if is_whole and pin not in self._failing and self._was_tried(pin, launched)]
        for pin in mended:
            self._result(_kernel_of(pin.case)).unexpected_passes.append(str(pin.case))
        for result in report.results:
            self._settle(result)
        if is_whole and (missed := [name for name in self._kernels if name not in self._results]):
            known = missed[0] in self._made
            report.error = (
                f"the command never launched {missed[0]}" if known else unknown("kernel", missed[0], self._made)
            )
        elif is_whole and not launched and not any(result.status != "passed" for result in report.results):
            report.error = "the command launched no kernel"
        if settings.known_failures and settings.update_known_failures:
            added = [(each.case, Signature.of(each)) for each in report.findings]
            observer.updated(rewrite_pins(settings.known_failures, {}, mended, added))

    def _was_tried(self, pin: Pin, launched: set[str]) -> bool:
        kernel = _kernel_of(pin.case)
        return (kernel in launched or bool(launched and not kernel)) and (not self._kernels or kernel in self._kernels)

    def _settle(self, result: Result) -> None:
        result.files, tracefile = joined(result.files), self._settings.lcov
        if tracefile and os.path.isfile(tracefile) == os.path.exists(tracefile):
            result.files = [replace(file, path=str(written_out(file, tracefile))) for file in result.files]
        limitations = Limitations(result.limitations)
        limitations.extend(lines_not_run(result.files))
        if result.known and not result.findings:
            result.status, result.reason = "skipped", "a known failure still fails, and no other fault was found"
            limitations.add(LimitationKind.known_failure, result.reason)
        elif result.kernel and not (result.cases or result.findings):
            result.status = "skipped"
        refuse_limitations(result, self._settings.allow, self._settings.strict)


def _kernel_of(case: Case) -> str:
    return str(dict(case.settings).get("kernel", ""))


def _is_of(pin: Pin, finding: Finding) -> bool:
    """A launch's place in a run may change, so a pin with a signature is known by that and by its kernel."""
    own, other = dict(pin.case.settings), dict(Case.parse(finding.case).settings)
    same = ("kernel", "mistake") if pin.signature != Signature() else ("kernel", "mistake", "key", "number")
    return all(own.get(key) == other.get(key) for key in same) and pin.signature.fits(finding)
