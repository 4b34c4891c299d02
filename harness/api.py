"""`check` and `run` for Python callers, and the strategy that draws their cases."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.harness.model.report import Report

from .audits.audit import Audit, audit_with
from .execute.backends import Backends
from .generate.space import CaseSpace
from .model.case import Case
from .model.settings import Settings, rows_for
from .runs.configuration import settings_from
from .runs.runner import Runner
from .runs.tasks import Check, FunctionCheck, checks_of
from .subjects.function import NoBackend
from .subjects.header.contract import CALLED_KEYS
from .subjects.header.keys import KEYS
from .subjects.libraries import name_of
from .subjects.libraries.interface import Library
from .suites import check_for_case, checks_in

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def _split(options: dict[str, Any], header_keys: Sequence[str]) -> tuple[Settings, dict[str, object]]:
    if strange := options.keys() - {*(row.name for row in rows_for("api")), *header_keys}:
        raise TypeError(f"unexpected keyword argument {min(strange)!r}")
    return settings_from(options), _header({key: options.get(key) for key in header_keys})


def _header(options: Mapping[str, object]) -> dict[str, object]:
    def written(value: object) -> object:
        if isinstance(value, Mapping):
            lists = {name: item if isinstance(item, list | tuple) else [item] for name, item in value.items()}
            return [f"{name}={'|'.join(map(str, items))}" for name, items in lists.items()]
        return value

    return {key: written(value) for key, value in options.items() if value is not None}


def check(*paths: str | os.PathLike[str] | Callable[..., object], **options: Any) -> Report:
    """Check kernel files, or one function from arrays to arrays.

    The options are the command's flags with `_` for `-`, header keys among them, but for jobs, shard and the reports.
    """
    if len(paths) == 1 and callable(function := paths[0]):
        settings, header = _split(options, CALLED_KEYS)
        if "op" not in header or settings.device:
            raise TypeError("a function needs `op`, and takes no `device`, since it brings its own")
        name = Path(getattr(function, "__name__", "function"))
        with Runner(settings, Backends(NoBackend(), Sanitizer() if sys.platform == "linux" else None)) as runner:
            return runner.run([FunctionCheck(path=name, function=function, header=header)])
    settings, header = _split(options, [*KEYS])
    with Runner(settings) as runner:
        return runner.run(*checks_of([Path(path) for path in paths], header))  # type: ignore[arg-type]


def run(*suites: str, **options: Any) -> Report:
    """Run the named conformance suites, or all."""
    settings, _ = _split(options, [])
    with Runner(settings) as runner:
        if settings.case is not None:
            return runner.run([check_for_case(Case.parse(settings.case), settings.seed)])
        return runner.run(checks_in(suites, settings.seed))


def audit(
    library: str | os.PathLike[str] | Library,
    path: str | os.PathLike[str] | None = None,
    *,
    op: str | Sequence[str] = (),
    kernel: str | Sequence[str] = (),
    since: str | None = None,
    gpu: str | None = None,
    dtype: str | Sequence[str] = (),
    **options: Any,
) -> Report:
    """Check a library's kernels, as its own host launches them."""
    name = name_of(library)
    ops, kernels, dtypes = ([names] if isinstance(names, str) else names for names in (op, kernel, dtype))
    with Runner(_split(options, [])[0]) as runner:
        return audit_with(runner, Audit(name, None if path is None else Path(path), ops, kernels, since, gpu, dtypes))


def cases(path: str | os.PathLike[str], **header: object) -> "SearchStrategy[Case]":
    """The cases that a kernel file may be given, over all its variants. `check(path, case=...)` runs one."""
    from hypothesis import strategies  # It takes a third of a second, which `check` need not pay.

    from .generate.strategy import cases_of

    kernels = Check(path=Path(path), header=_header(header)).kernels()
    return strategies.one_of([cases_of(CaseSpace(kernel)) for kernel in kernels])
