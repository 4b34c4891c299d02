"""One case on one backend: how it is launched, and what comes of it."""

import itertools
from collections.abc import Callable, Collection, Hashable
from typing import NamedTuple

from pitchspec.device.build.request import Build
from pitchspec.device.causes import Cause
from pitchspec.device.coverage import Branch, Coverage
from pitchspec.device.errors import Crash, Hang
from pitchspec.device.launch import Launch, Outcome, Placement
from pitchspec.harness.model.host import BadLaunch, KernelLaunch

from .compare import Fault, judge
from .workload import Workload


class LaunchOptions(NamedTuple):
    """How one launch departs from the plain way."""

    guarded: bool = True
    placement: Placement = "aligned"
    other_groups: bool = False
    """Whether to choose another local size where the host leaves it to the runtime."""
    clean: Collection[str] = ()
    """The operands that get zeros in place of poison."""
    timed_runs: int = 0
    divergent: bool = False
    """Whether work-items make different sub-group calls, so that an emulation must refuse the launch."""
    inexact_seed: int | None = None
    max_work: int | None = None
    tolerated: Cause | None = None
    """The last three are for the sanitizer, as in `Launch`."""


PLAIN = LaunchOptions()


class Submitted(NamedTuple):
    """What a backend was given for one of the host's submissions."""

    launch: Launch
    builds: list[Build]
    other_local_sizes: list[tuple[int, ...]]
    """The local sizes that `other_groups` chooses, where they are not the usual ones."""
    has_groups: bool
    """Whether some local size was not left to the runtime."""
    outcome: Outcome | None = None


class Covered(NamedTuple):
    """What the sanitizer counted in one launch."""

    launch: KernelLaunch
    build: Build
    coverage: Coverage

    @property
    def variant(self) -> Hashable:
        """A kernel's build options count as part of its name."""
        return self.launch.name or self.launch.entry, self.launch.options


class Execution(NamedTuple):
    workload: Workload
    outcome: Outcome | None
    fault: Fault | None
    options: LaunchOptions
    submitted: tuple[Submitted, ...] = ()
    divergent: bool = False
    """Whether work-items made different calls, beyond what an emulation of these kernels can follow."""
    forgiven: frozenset[Cause] = frozenset()
    """What its kernels count on that only a GPU's lanes do, so that the device's wrong values prove nothing."""
    other_faults: tuple[Fault, ...] = ()
    """The faults with other causes than the first."""
    sanitized: bool = False
    work: int = 0
    """The sanitizer's count of steps."""
    covered: tuple[Covered, ...] = ()

    @property
    def ran_in_lock_step(self) -> bool:
        """Whether its lanes race, and the sanitizer has given the results that a GPU would."""
        return self.forgiven == {Cause.race_in_lock_step} and bool(self.outcome and not self.outcome.cut_short)

    @property
    def branches(self) -> list[tuple[Hashable, Branch]]:
        """The branches that it took, each with its kernel's variant."""
        found: list[tuple[Hashable, Branch]] = []
        for covered in self.covered:
            meanings, counts, _ = covered.coverage
            variant, taken = covered.variant, counts[meanings.branch_counters].tolist()
            found += [(variant, branch) for branch in itertools.compress(meanings.branches, taken)]
        return found

    @property
    def lines(self) -> set[str]:
        """The lines that it ran, each as a fault quotes it."""
        return {
            launch.template.source.quoted([place])
            for launch, _, (meanings, counts, _) in self.covered
            for place, count in meanings.line_counts(counts).items()
            if count
        }

    @property
    def builds(self) -> list[Build]:
        return [build for each in self.submitted for build in each.builds]

    def judged(self) -> "Execution":
        """Gives the execution with whatever is wrong in its buffers as its fault."""
        return self._replace(fault=judge(self.workload, self.outcome)) if self.outcome else self

    def preferring(self, wanted: Callable[[Fault], bool]) -> "Execution":
        """Gives the execution with the first wanted fault as its `fault`, if there is such a one."""
        if self.fault and self.other_faults and not wanted(self.fault):
            return self._replace(fault=next(filter(wanted, self.other_faults), self.fault))
        return self

    @property
    def other_groups(self) -> str:
        """Words for the other local sizes that a runtime may choose, or none if it has no choice."""
        sizes = " and ".join(str(size) for each in self.submitted for size in each.other_local_sizes)
        return sizes and f"with a local size of {sizes}, which the runtime may choose"


def fault_of(error: Crash | Hang | BadLaunch) -> Fault:
    if isinstance(error, Crash):
        return Fault("crash", f"the launch crashed: {error}", None, error.place)
    if isinstance(error, Hang):
        return Fault("hang", f"the launch did not end: {error}")
    return Fault(error.kind, str(error), note=error.note)
