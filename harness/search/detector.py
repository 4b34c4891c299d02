"""What a detector is, and what it draws its cases from. Each file in `detectors/` holds one."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.method import Method
from pitchspec.harness.generate.generator import USUAL_BUDGETS, Generator
from pitchspec.harness.model.case import Value
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject

from .feedback import Feedback
from .options import SearchOptions


class Context(NamedTuple):
    generator: Generator
    executor: Executor
    options: SearchOptions
    seed: str
    tried: Callable[[str, int], bool]
    """Says whether a case with this value of a size has passed."""
    takes: Callable[[Plan], bool]
    """Says whether a case is to be run: a host may decline it, or launch none of the kernels in focus."""
    is_new: Callable[[Plan, Fault], bool]
    """Says whether no known fault accounts for a failure."""
    feedback: Feedback
    """What the sanitizer has seen in the cases so far."""
    lightest: Callable[[], Sequence[Plan]] = tuple
    """Gives the lightest case of each kernel that a host chooses."""

    @property
    def subject(self) -> Subject:
        return self.generator.space.subject

    def drawn(
        self,
        budgets: Sequence[int] = USUAL_BUDGETS,
        unpadded: float = 0.15,
        salt: str = "",
        **settings: Sequence[Value],
    ) -> Iterator[Plan]:
        """Gives random cases without end, which take each of the given settings' values in turn.

        A case's weight, in arithmetic steps, is within one of the `budgets`. `unpadded` is the share with no padding.
        """
        data = self.subject.data
        kinds = [kind for kind in settings.get("data", ("integers", "reals")) if kind in data] or data
        turns = itertools.cycle(itertools.product(*{**settings, "data": kinds}.values()))
        plans = self.generator.plans(self.seed + salt, budgets, unpadded)
        for plan, turn in zip(plans, turns, strict=False):
            yield plan.with_settings(**dict(zip({**settings, "data": kinds}, turn, strict=True)))


class Detector(NamedTuple):
    cases: Callable[[Context], Iterator[Plan]]
    quota: Callable[[int], float]
    """Gives its share of so many examples."""
    order: int = 1000
    """Detectors run from the lowest order to the highest."""
    methods: Mapping[str, type[Method]] = {}
    """The ways of launching that it brings, by the value of a case's `launch` setting that names each."""
    applies: Callable[[Context], bool] = lambda context: True
    """Says whether it has anything to look for. If not, it is left out without a word, unless it is required."""
    obstacle: Callable[[Context], str] = lambda context: ""
    """Says why it cannot run, which the report gives as a limitation."""
    if_empty: str = "no case of its kind was found that the op and the header allow"
    """The limitation if it finds no case."""
    is_extra: bool = False
    """Whether it runs, where it applies, even in a check that lists other detectors."""
    shares_builds: bool = True
    """Whether its cases may take their compiled-in sizes from earlier ones, to save builds."""
    builds_each: bool = False
    """Whether each of its cases has a build of its own. Those are begun early, while other detectors run."""
    extra_builds: float = 0
    """The builds that each of its cases may cost beyond the search's own budget."""
    is_blind: bool = False
    """Whether its cases owe nothing to those before, so that they can be drawn while the first build is awaited."""
    adapts: bool = False
    """Whether each case must have run before the next is asked for. It then gets only the examples that are left."""
    grows: bool = False
    """Whether its sizes may be too much for an array whose length is compiled in."""
