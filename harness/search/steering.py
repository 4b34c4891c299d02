"""Steers cases towards the kernels that few have reached, where a host chooses the kernels and may decline a case."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

from pitchspec.harness.generate.chooser import Seeded
from pitchspec.harness.generate.generator import MOST_WEIGHT, USUAL_BUDGETS, Generator
from pitchspec.harness.model.case import Value, Values
from pitchspec.harness.model.host import Chosen, Host
from pitchspec.harness.model.op import RUN_SETTINGS
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.layouts.layout import round_up

_WEIGHT = attrgetter("weight")
_BLOCKS = (4, 4, 16, 32, 64, 256, 256, 1024, 4096)
_LONG = (2**12, 2**12 + 1)
_MOST_EXAMPLES = 6
_MOST_VARIANTS = 12
"""The limit on the sets of build options of one kernel, since a host may put each shape in them."""
_STEPS = 14
"""The probes that may go into one case."""
_LEAST_SPAN = 100
"""Detectors begin with their least cases, so the few shapes of a host that builds for each may all be shorter."""
_FULL_BUDGET, _FULL_DRAWS = 4_000, 40


class Steering:
    def __init__(
        self, generator: Generator, host: Host, wanted: Callable[[str, frozenset[str]], bool] | None, most_shapes: float
    ) -> None:
        """`wanted` picks, by name and files, the kernels that every case must launch one of.

        After `most_shapes` cases, each takes an earlier one's shapes, unless it is for a kernel that has had none.
        """
        self._most_shapes = most_shapes
        self._turns: Counter[str] = Counter()
        self.shapes: list[Plan] = []
        self.borrowed = 0
        self._generator, self._space, self._host, self._wanted = generator, generator.space, host, wanted
        self.examples: dict[str, list[Plan]] = {}
        """The lightest cases that are known to launch each variant of a wanted kernel."""
        self._options: dict[str, list[str]] = {}
        self._lightest: dict[str, Plan] = {}
        """The lightest case of each kernel, wanted or not."""
        self._chooser = Seeded("steering")
        self.reachable: dict[str, Chosen] = {}
        """Each kernel that some case launches."""

    def explore(self) -> bool:
        """Asks the host for the routes of many cases, and says whether it takes any. It depends on no seed."""
        patience, idle = self._host.probes, 0
        for drawn in itertools.islice(
            self._generator.plans("exploring", USUAL_BUDGETS[:4], 0.5), 1 + int(6 * patience)
        ):
            known = len(self._lightest)
            plan = self._rounded(drawn) if idle % 4 else drawn
            self._kernels(plan or drawn)
            idle = 0 if len(self._lightest) > known else idle + 1
            if idle > patience:
                break
        for plan in self._long_cases() if patience else ():
            self._kernels(plan)
        if self._space.subject.fused and self.reachable:
            self.examples = {name: [*filter(self.takes, plans)] for name, plans in [*self.examples.items()]}
            self.examples = {name: plans for name, plans in self.examples.items() if plans}
        return bool(self.examples)

    def _long_cases(self) -> Iterator[Plan]:
        """Hosts keep other kernels for an axis that one work-group cannot cover, whatever else they ask of a case."""
        starts = list({plan.key: plan for plan in self._lightest.values()}.values())
        lengths = [*itertools.product(self._space.sizes, _LONG)]
        listed = {key: each.options for key, each in self._space.shaping.items() if not each.size}
        listed = {} if self._host.compiles_sizes else listed  # Each would cost it a build.
        lengths += [(key, most) for key, options in listed.items() if type(most := max(options)) is int and most > 1]
        for start, (key, length) in itertools.product(starts, lengths):
            plan = self._space.repaired({**start.values, key: length})
            plan = plan and self._generator.solver.solved(plan)
            if plan and plan.weight <= max(MOST_WEIGHT, 64 * start.weight):
                yield plan

    def _rounded(self, plan: Plan) -> Plan | None:
        """Hosts keep special kernels for sizes of 1, and for whole blocks."""
        values, sizes = dict(plan.values), self._space.sizes
        for key in sizes:
            block = self._chooser.pick(_BLOCKS)
            values[key] = self._chooser.pick((1, 1, values[key], round_up(values[key], block)))
        rounded = self._space.repaired(values)
        rounded = rounded and self._generator.solver.solved(rounded)
        return rounded if rounded and rounded.weight <= MOST_WEIGHT else None

    def variants(self, plan: Plan) -> list[str]:
        """Names a case's kernels. One that is built with other options than at first has those after its name."""
        return [self._variant(name, chosen.options) for name, chosen in (self._host.route(plan) or {}).items()]

    def _variant(self, name: str, options: str) -> str:
        seen = self._options.setdefault(name, [])
        if options not in seen and len(seen) < _MOST_VARIANTS:
            seen.append(options)
        return f"{name} with `{options}`" if options in seen[1:] else name

    def _kernels(self, plan: Plan) -> list[str] | None:
        """Names a case's wanted variants, or gives None if it is not to be run. An empty name means no choice."""
        if (route := self._host.route(plan)) is None:
            return None
        is_unfused = self._space.subject.fused and len(route) > 1
        if is_unfused and self.reachable:  # Those kernels have routines of their own.
            return None
        own = {} if is_unfused else route
        self.reachable.update(own)
        kernels, is_example = self.variants(plan) or [""], not (plan.is_empty or plan.is_dry)
        for name in kernels if is_example else ():
            self._lightest[name] = min(self._lightest.get(name, plan), plan, key=_WEIGHT)
        if self._wanted:
            wanted = [name for name in own if self._wanted(name, own[name].files)]
            wanted += [""] if not route and self._wanted("", frozenset()) else []
            kernels = [variant for variant in kernels if kernel_of(variant) in wanted]
        for name in kernels if is_example else ():
            examples = self.examples.setdefault(name, [])
            if plan not in examples:
                examples[:] = sorted([*examples, plan], key=_WEIGHT)[:_MOST_EXAMPLES]
        return kernels or None

    def lightest(self) -> list[Plan]:
        """Gives the lightest case of each wanted kernel, whatever it is built with."""
        cases = sorted(((name, plans[0]) for name, plans in self.examples.items()), key=lambda each: each[1].weight)
        by_kernel = {kernel_of(name): plan for name, plan in reversed(cases)}
        return [*{plan.key: plan for plan in by_kernel.values()}.values()]

    def takes(self, plan: Plan) -> bool:
        return self._kernels(plan) is not None

    def steered(self, plans: Iterator[Plan], keeps_sizes: bool) -> Iterator[Plan]:
        """Each kernel in turn gets a case. With `keeps_sizes`, only those that would not be run are changed."""
        for number, plan in enumerate(plans):
            target = min(filter(None, self.examples), key=self._turns.__getitem__, default="")
            if len(self.shapes) >= self._most_shapes and (self._turns[target] or not target) and not keeps_sizes:
                if not self.borrowed and max(each.span for each in self.shapes) < _LEAST_SPAN:
                    self.shapes[:0] = self._full_case(plan)
                self.borrowed += 1
                yield _with_manner_of(plan, self.shapes[number % len(self.shapes)])
                continue
            kernels = self._kernels(plan)
            if not kernels or (target and target not in kernels and not keeps_sizes):
                plan = self._moved(plan, target, 1 if keeps_sizes else 4)
            self._turns.update(self._kernels(plan) or ())
            if self._most_shapes < math.inf and not keeps_sizes:
                self.shapes.append(plan)
            yield plan

    def _full_case(self, seeded: Plan) -> list[Plan]:
        """Gives the drawn case with the fewest sizes of 1, if the host takes any."""
        drawn = itertools.islice(self._generator.plans(f"full {seeded.values['seed']}", [_FULL_BUDGET]), _FULL_DRAWS)
        ranked = sorted(drawn, key=lambda plan: (sum(plan.values[key] < 2 for key in self._space.sizes), -plan.span))
        return [*itertools.islice(filter(self.takes, ranked[:_STEPS]), 1)]

    def _moved(self, plan: Plan, target: str, growth: int) -> Plan:
        """Gives a case that launches the target, keeps much of the plan, and is at most `growth` times as heavy."""
        best, steps = self._chooser.pick(self.examples[target]), itertools.count()
        limit = growth * max(plan.weight, best.weight)

        def adopted(changes: Values) -> bool:
            nonlocal best
            mixed = self._space.valid({**best.values, **changes})
            if mixed and mixed.weight <= limit and next(steps) < _STEPS and target in (self._kernels(mixed) or ()):
                best = mixed
            return best is mixed

        def adopt(keys: Sequence[str]) -> None:
            if not keys or adopted({key: plan.values[key] for key in keys}):
                return
            if keys[1:]:
                for half in self._chooser.pick(((0, 1), (1, 0))):
                    adopt((keys[: len(keys) // 2], keys[len(keys) // 2 :])[half])
            elif keys[0] in self._space.sizes:
                any(adopted({keys[0]: size}) for size in _near(plan.values[keys[0]], best.values[keys[0]]))

        others = [key for key in self._space.shaping if key not in self._space.sizes]
        for keys in (self._space.sizes, others, list(self._space.paddings)):
            steps = itertools.count()
            adopt([key for key in keys if plan.values[key] != best.values[key]])
        return _with_manner_of(plan, best)


def kernel_of(variant: str) -> str:
    return variant.partition(" ")[0]


def _with_manner_of(plan: Plan, shapes: Plan) -> Plan:
    return shapes.with_settings(**{key: plan.values[key] for key in RUN_SETTINGS})


def _near(size: int, example: int) -> list[Value]:
    """Gives sizes that may keep a remainder, or stay above a threshold, as the example's does."""
    sizes = (round_up(size, 4), size + 1, round_up(size, example & -example), size + example)
    return [each for each in dict.fromkeys(sizes) if each not in (size, example)]
