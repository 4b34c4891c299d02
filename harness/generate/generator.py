"""Draws cases. Hypothesis supplies a string of bytes, which is read as one choice after another.

A byte of 0 means the simplest choice. One draw of fixed length is five times as quick as a draw for each setting.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import hypothesis
from hypothesis import strategies

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import FILLS, Values
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.errors import unknown

from .solver import Solver
from .space import CaseSpace

_BUNDLE = 16
"""Genomes to an example, which spreads Hypothesis's cost for each."""
_CHUNK = 48
"""Hypothesis remembers each example, so it is started afresh this often."""
_MAX_MISSES = 60

T = TypeVar("T")
Stretch = tuple[str, Sequence[int]]
"""A size, and the lengths of which it is to take one."""


class _Genes:
    def __init__(self, genome: bytes) -> None:
        self._bytes = iter(genome)

    def byte(self) -> int:
        return next(self._bytes)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.byte() * len(options) >> 8]


class Generator:
    def __init__(self, space: CaseSpace) -> None:
        self.space, self.solver = space, Solver(space)
        self._operands = list(dict.fromkeys(key.partition(".")[0] for key in space.paddings))
        self._widest_block = max([32, *(block for _, block in space.blocks if block <= 64)])
        self._length = 8 + len(space.shaping) + len(space.sizes) + len(space.paddings) + 2 * len(self._operands)
        self._check_macros()

    def _check_macros(self) -> None:
        """In an expression a misspelt macro would count as 0."""
        subject = self.space.subject
        if not self.solver.samples:
            raise CannotCheck(f"{subject.name}: no case of {subject.op.name} fits these layouts")
        known = {name for plan in self.solver.samples for name in plan.constants}
        optional = tuple(f"{operand.prefix}_" for operand in subject.op.operands)
        for name, origin in subject.origins.items():
            if name not in known and not name.startswith(tuple(f"{prefix}LAYOUT_" for prefix in optional)):
                raise CannotCheck(f"{origin}: {self._as_macro(name) or unknown('macro', name, known)}")

    def _as_macro(self, name: str) -> str | None:
        """What to write in place of one of the op's own sizes."""
        samples = self.solver.samples
        for size in (size for size in self.space.sizes if size.upper() == name):
            for macro in samples[0].constants:
                if all(plan.constants.get(macro) == plan.values[size] for plan in samples):
                    return f"a header names the op's sizes by the tensors' macros; for {size}, write {macro}"
        return None

    @property
    def genomes(self) -> strategies.SearchStrategy[bytes]:
        return strategies.binary(min_size=self._length, max_size=self._length)

    def stream(self, seed: str) -> Iterator[bytes]:
        """An endless run of genomes, the same for the same seed."""
        length = self._length
        bundles = strategies.binary(min_size=_BUNDLE * length, max_size=_BUNDLE * length)
        yield bytes(length)
        for chunk in itertools.count():
            # Every run of Hypothesis begins with the simplest example, which is wanted once.
            for bundle in _examples(bundles, f"{seed} {chunk}", min(_CHUNK, 3 * 4**chunk))[1:]:
                yield from (bundle[start : start + length] for start in range(0, len(bundle), length))

    def plans(self, genomes: Iterator[bytes], budgets: Sequence[int], unpadded: float = 0.15) -> Iterator[Plan]:
        """Valid cases, for as long as the precondition can be met."""
        misses, stretches = 0, itertools.cycle(self._stretches(middling=max(budgets) >= 10_000))
        for genome in genomes:
            plan = self.decode(genome, budgets, unpadded, next(stretches) if max(budgets) >= 1000 else None)
            misses = 0 if plan else misses + 1
            if plan:
                yield plan
            elif misses == _MAX_MISSES:
                return

    def _stretches(self, middling: bool) -> Iterator[Stretch | None]:
        """Every fourth case takes one size past two of the widest tile, which a few dozen draws might never do.

        With `middling`, another takes it to any length below that: a division by a reciprocal is first wrong at 41.
        """
        two_tiles = max(size for size in self.space.telling_sizes if size % 16 == 0 and size <= 512)
        yield None
        for length, key in itertools.product((two_tiles + 3, two_tiles), self.space.sizes):
            yield from ((key, range(33, 128)) if middling else None, None, (key, [length]), None)

    def decode(
        self, genome: bytes, budgets: Sequence[int], unpadded: float = 0.15, stretch: Stretch | None = None
    ) -> Plan | None:
        """A case whose weight is within one of the budgets, if the precondition lets it be."""
        space, genes = self.space, _Genes(genome)
        budget, turn = genes.pick(budgets), genes.byte()
        values: dict[str, Any] = dict(space.defaults)
        values["seed"], values["fill"] = genes.byte() * 256 + genes.byte(), genes.pick((FILLS[0], *FILLS))
        for key, setting in space.shaping.items():
            values[key] = genes.pick(self._size_options(key, genes.byte()) if setting.size else setting.options)
        focus = genes.pick(space.sizes or [""])
        if stretch:
            focus, lengths = stretch
            values[focus] = lengths[turn % len(lengths)]
            budget = max(budget, 20 * values[focus])
        if genes.byte() >= 256 * unpadded:
            values |= self._paddings(genes)
        plan = space.repaired(self._trimmed(values, budget, focus))
        plan = plan and self.solver.solved(plan, turn)
        return plan and self._lightened(plan, budget, focus, keeps_focus=bool(stretch))

    def _size_options(self, key: str, gene: int) -> Sequence[Any]:
        options = self.space.shaping[key].options
        rare = int(max(options)) < 8  # A size such as the batch is seldom large.
        if gene < (224 if rare else 176):
            return options
        return self.space.telling_sizes if gene % 2 else range(1, 2 * self._widest_block + 7)

    def _paddings(self, genes: _Genes) -> Values:
        """Each tensor has none, or one side of one axis, or some on all sides."""
        found: dict[str, Any] = {}
        for operand in self._operands:
            keys = [key for key in self.space.paddings if key.startswith(f"{operand}.")]
            amounts = {key: genes.pick(self.space.paddings[key].options) for key in keys}
            sides, only = genes.pick(("none", "one", "all", "all")), genes.pick(keys)
            found |= amounts if sides == "all" else {only: amounts[only] or 1} if sides == "one" else {}
        return found

    def _reducible(self, values: Values, focus: str, least: int = 2) -> list[str]:
        """Largest first. The size in focus keeps its value for as long as any other can give way."""
        settings = self.space.shaping
        keys = [key for key, setting in settings.items() if setting.open and values[key] > least]
        return sorted(keys, key=lambda key: (key == focus, -values[key]))

    def _trimmed(self, values: dict[str, Any], budget: int, focus: str) -> Values:
        while self.space.weight(values, self.space.shapes(values)) > budget:
            keys = self._reducible(values, focus)
            if not keys:
                break
            if keys == [focus] and (twos := [k for k in self.space.shaping if k != focus and values[k] == 2]):
                keys = [key for key in twos if self.space.shaping[key].open] or keys
            values[keys[0]] = math.ceil(values[keys[0]] / 2)
        return values

    def _lightened(self, plan: Plan, budget: int, focus: str, keeps_focus: bool) -> Plan:
        """The solver may have raised a size, and a grid may dwarf its tensors; other sizes then give way."""
        keys = [key for key in self._reducible(plan.values, focus, least=1) if key != focus or not keeps_focus]
        for key in keys:
            while plan.values[key] > 1 and self._load(plan) > 2 * budget:
                lighter = self.space.valid({**plan.values, key: math.ceil(plan.values[key] / 2)})
                if lighter is None:
                    break
                plan = lighter
        return plan

    def _load(self, plan: Plan) -> int:
        return max(
            self.space.weight(plan.values, plan.shapes),
            3 * sum(math.prod(each.global_size) for each in plan.dispatches),
        )


def _examples(genomes: strategies.SearchStrategy[bytes], seed: str, count: int) -> list[bytes]:
    found: list[bytes] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(genomes)
    def collect(genome: bytes) -> None:
        found.append(genome)

    collect()
    return found
