"""Ways round the faults that have been found, so that a search can go on to others."""

import itertools
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case, Value, Values
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.result import Finding

from .retester import Retester

_BUDGET = 1500
"""For each fault, in the retester's units."""
_MOST_OPTIONS = 4
_MOST_DETOURS = 64


class _Known(NamedTuple):
    values: Values
    """Of its shrunk case."""
    escapes: list[tuple[str, Value]]
    """The single changes with which that case passes."""
    kernels: frozenset[str]
    """Those that a host launches for it."""


class Detours:
    def __init__(self, space: CaseSpace, executor: Executor) -> None:
        self._space, self._route = space, executor.executable.route
        self._retester = Retester(
            space, executor, 0, avoided=lambda values: self._kernels(values) is None, thrifty=True
        )
        self._known: list[_Known] = []
        self._symptoms: set[Hashable] = set()
        self._crashes: list[frozenset[str]] = []
        self._turn = 0

    def __len__(self) -> int:
        return len(self._known)

    def _kernels(self, values: Values) -> frozenset[str] | None:
        """None for a case that is not taken."""
        route = self._route(plan) if (plan := self._space.plan(values)) else None
        return None if route is None else frozenset(route)

    def is_new(self, finding: Finding) -> bool:
        return self._symptom(finding) not in self._symptoms

    def _symptom(self, finding: Finding) -> Hashable:
        """Findings of one kind are one fault if they name one line, or need the same of a case.

        Which side of a tensor is padded makes no difference, and sizes count only where nothing else is needed.
        """
        space, values = self._space, self._shrunk(finding).values
        needed = [key for key in [*space.shaping, *space.paddings] if values[key] != space.defaults[key]]
        causes = {key.partition(".")[0] if key.count(".") == 2 else key for key in needed if key not in space.sizes}
        where = finding.marks.operand if finding.marks else ""
        return finding.kind, finding.source or (where, frozenset(causes or needed), tuple(finding.kernels))

    def _shrunk(self, finding: Finding) -> Plan:
        return self._space.read(Case.parse(finding.case))

    def step_round(self, finding: Finding) -> bool:
        """Keep clear of this fault, and take no other form of it for new. Says whether there is a way to."""
        self._symptoms.add(self._symptom(finding))
        if finding.kind == "crash" and finding.kernels:
            self._crashes.append(frozenset(finding.kernels))
        return self.add(self._shrunk(finding))

    def has_crashed(self, plan: Plan) -> bool:
        """Whether a crash of these kernels of a host's is known. Each further one would cost many workers."""
        return any(kernels.issubset(self._route(plan) or ()) for kernels in self._crashes)

    def add(self, shrunk: Plan) -> bool:
        """Says whether there is a way round its fault."""
        self._retester.budget = _BUDGET
        escapes = list(self._escapes(shrunk.values))
        self._known.append(known := _Known(shrunk.values, escapes, self._kernels(shrunk.values) or frozenset()))
        return bool(escapes or known.kernels)

    def _escapes(self, values: Values) -> Iterator[tuple[str, Value]]:
        """Settings that the shrinking had to keep come first, while there is budget."""
        space = self._space
        keys = [*space.shaping, *space.paddings, "data", "launch"]
        for key in sorted(keys, key=lambda key: (values[key] == space.defaults[key], key not in space.sizes)):
            value, setting = values[key], space.settings[key]
            others: list[Value] = [setting.default]
            if setting.open and key in space.sizes:
                others += [value + 1, 2 * value, 4 * value, 64 * value]
            elif key not in ("data", "launch"):
                others += list(dict.fromkeys(setting.options))[1:2]
            for other in [other for other in dict.fromkeys(others) if other != value][:_MOST_OPTIONS]:
                if self._fails({**values, key: other}) is False:
                    yield key, other

    def _fails(self, values: Values) -> bool | None:
        """On two sets of data, since small numbers may cancel. None if the case cannot be run."""
        for seed in (values["seed"], values["seed"] + 1):
            if (tried := self._retester.attempt({**values, "seed": seed})) is None:
                return None
            if tried[1]:
                return True
        return False

    def _shows(self, known: _Known, values: Values) -> bool:
        """Whether the shrunk case still fails with these values of the settings that its fault depends on."""
        if known.kernels and not known.kernels <= (self._kernels(values) or frozenset()):
            return False
        if any(values[key] == value for key, value in known.escapes if key in ("data", "launch")):
            return False
        self._retester.budget = _BUDGET
        changes = {key: values[key] for key, _ in known.escapes}
        if (fails := self._fails({**known.values, **changes})) is None:
            return not any(values[key] == value for key, value in known.escapes)
        return fails

    def may_be_known(self, values: Values) -> bool:
        return any(self._shows(known, values) for known in self._known)

    def around(self, plan: Plan) -> Plan | None:
        """The case with the changes that keep the known faults from it. Each call prefers other changes."""
        self._turn += 1
        choices = []
        for known in (known for known in self._known if self._shows(known, plan.values)):
            start = self._turn % (len(known.escapes) or 1)
            choices.append(known.escapes[start:] + known.escapes[:start])
        for changes in itertools.islice(itertools.product(*choices), _MOST_DETOURS):
            other = self._space.valid({**plan.values, **dict(changes)})
            if other and not self.may_be_known(other.values):
                return other
        return None
