"""The plugin's collectors and tests. Collecting needs no device, so every xdist worker finds the same tests."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.observer import Observer
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.settings import rows_for
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.model.wording import detail_lines
from pitchspec.harness.runs.configuration import settings_from
from pitchspec.harness.runs.runner import Runner
from pitchspec.harness.runs.tasks import Check, Task, tasks_of
from pitchspec.harness.suites import checks_in
from pitchspec.reference import SpecError

_RUNNER = pytest.StashKey[Runner]()


@contextmanager
def _collecting() -> Iterator[None]:
    try:
        yield
    except (CannotCheck, SpecError) as error:
        raise pytest.Collector.CollectError(f"could not check: {error}") from None


def _runner(config: pytest.Config) -> Runner:
    """One for the whole run, so that its workers serve every test."""
    if _RUNNER not in config.stash:
        given = {row.name: config.getoption(f"pitchspec_{row.name}") for row in rows_for("pytest")}
        config.stash[_RUNNER] = Runner(settings_from(given, config.rootpath))
        config.add_cleanup(config.stash[_RUNNER].__exit__)
    return config.stash[_RUNNER]


class KernelFile(pytest.File):
    def collect(self) -> Iterable[pytest.Item]:
        with _collecting():
            return list(_tests(self, Check(path=self.path)))


class Suites(pytest.Collector):
    def collect(self) -> Iterable[pytest.Item]:
        names = self.config.getoption("pitchspec_suite")
        with _collecting():
            checks = checks_in(() if "all" in names else names, _runner(self.config).settings.seed)
            return [test for check in checks for test in _tests(self, check)]


def _tests(parent: pytest.Collector, check: Check) -> Iterator["KernelTest"]:
    devices = _runner(parent.config).backends
    for work in tasks_of(check):
        name = work.name if isinstance(work, Result) else work[0].name
        if not check.name:
            name = ("header" if isinstance(work, Result) else work[1].op.name) + name.removeprefix(str(check.path))
        for device in devices:
            suffix = f"[{device}]" if len(devices) > 1 else ""
            yield KernelTest.from_parent(parent, name=name + suffix, work=work, device=device)


class KernelTest(pytest.Item):
    """One variant on one device. A file that cannot be read is one test, which fails."""

    def __init__(self, *, work: tuple[Task, Subject] | Result, device: str | None, **node: Any) -> None:
        super().__init__(**node)
        self._work, self._device = work, device
        self.add_marker("pitchspec")

    def _result(self) -> Result:
        if isinstance(self._work, Result):
            return self._work
        runner, (task, kernel) = _runner(self.config), self._work
        try:
            label = runner.backends[self._device].main.device.label
        except CannotCheck as error:
            return Result(name=task.name, status="error", reason=str(error))
        return runner.perform(runner.job(task, self._device), kernel, label, Observer())

    def runtest(self) -> None:
        result = self._result()
        details = "\n".join(detail_lines(result))
        self.user_properties += [("device", result.device), ("cases", result.cases)]
        if result.status in ("failed", "error"):
            pytest.fail(("could not check: " if result.status == "error" else "") + details, pytrace=False)
        if result.known:
            pytest.xfail(f"known {result.known[0].kind}: {result.known[0].message}")
        if result.status == "skipped":
            raise pytest.skip.Exception(result.reason, _use_item_location=True)
        remarks = [
            *result.warnings,
            *(f"unexpected pass of a known failure: {line}" for line in result.unexpected_passes),
        ]
        for remark in remarks:
            warnings.warn_explicit(remark, UserWarning, str(self.path), 1)
        self.add_report_section("call", "pitchspec", "\n".join(detail_lines(result, coverage=True)))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
