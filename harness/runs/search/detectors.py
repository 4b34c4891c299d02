"""The detectors. Each is a way to choose cases; what a case then does is all in its line."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import psutil

from pitchspec.harness.generate.boundaries import boundary_cases
from pitchspec.harness.generate.generator import USUAL_BUDGETS
from pitchspec.harness.generate.space import MAX_DRAWN_BLOCK
from pitchspec.harness.model.case import WIDTH, WIDTHS
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.plan import Plan

from . import large
from .context import Context


class Detector(NamedTuple):
    cases: Callable[[Context], Iterator[Plan]]
    quota: Callable[[int], float]
    """Its share of so many examples."""
    obstacle: Callable[[Context], str] = lambda context: ""
    shares_builds: bool = True
    if_empty: str = "no case of its kind was found that the op and the header allow"
    grows: bool = False
    """Whether its sizes may be too much for an array whose length is compiled in."""
    needs_launches: bool = False
    """Whether it changes how the subject is built or launched."""
    extra_builds: float = 0
    """For each of its cases, beyond the search's own budget."""


def _boundaries(context: Context) -> Iterator[Plan]:
    generator, executor = context.generator, context.executor
    kinds = generator.space.subject.data
    for number, key, plan in boundary_cases(generator, context.tried):
        plan = plan.with_settings(data="reals" if "reals" in kinds else kinds[0], seed=number)
        if number > MAX_DRAWN_BLOCK:
            impractical = key in large.compiled_sizes(generator, executor.executable)
            if impractical or not (number <= 4096 or large.is_quick(context, plan, key, Limitations())):
                continue
        yield plan


def _edges(context: Context) -> Iterator[Plan]:
    kinds = ("specials", "ties", "limits", "wide", "specials", "tiny", "far", "matching", "offset", "masked")
    turns: Counter[str] = Counter()
    for plan in context.drawn(USUAL_BUDGETS[:4], data=kinds):
        # The seed picks one of three forms of a kind, such as far below or far above zero. Each gets its turn.
        seed, kind = plan.values["seed"], plan.values["data"]
        yield plan.with_settings(seed=seed - seed % 3 + turns[kind] % 3)
        turns[kind] += 1


def _no_edges(context: Context) -> str:
    plain = set(context.generator.space.subject.data) <= {"integers", "reals"}
    return "the header's `data` leaves out every edge value" if plain else ""


def _short_sums(context: Context) -> Iterator[Plan]:
    """The bound grows with a sum's length, so a narrow type shows best in the lightest cases."""
    return context.drawn((40, 150, 600), data=("reals", "wide"))


def _widths(context: Context) -> Iterator[Plan]:
    """A device may give any width to a kernel that asks for none. Each case is run at all but the default."""
    plans = context.drawn(USUAL_BUDGETS) if context.executor.any_width else ()
    return (plan.with_settings(**{WIDTH: width}) for plan in plans for width in WIDTHS[1:])


def _positive_first(plans: Iterator[Plan], most_work: int) -> Iterator[Plan]:
    """Among small whole numbers a maximum comes early, but sums are exact, so the light cases get those as well."""
    light = []
    for plan in plans:
        light += [plan] * (plan.work <= most_work)
        yield plan.with_settings(data="positive")
    yield from light


def _large(context: Context, limit: int = 2**16) -> Iterator[Plan]:
    by_sizes = large.by_sizes(context, context.roomy("sizes"), limit)
    if limit <= 2**16 and "positive" in context.generator.space.subject.data:
        by_sizes = _positive_first(by_sizes, 16 * limit)
    in_turns = itertools.zip_longest(large.by_padding(context.generator, context.roomy("padding"), limit), by_sizes)
    return (plan for pair in in_turns for plan in pair if plan)


def _past_int(context: Context) -> Iterator[Plan]:
    plans = large.by_padding(context.generator, context.roomy("padding"), 2**31)
    return (plan for plan in plans if large.fits(context.executor.executable, plan, psutil.virtual_memory().available))


def _no_growth(context: Context) -> str:
    return "each size costs the host a build" if context.executor.executable.compiles_sizes else ""


def _no_pages(context: Context) -> str:
    return "protected pages need a CPU device" if context.executor.executable.device.kind != "cpu" else ""


DETECTORS = {
    "shapes": Detector(lambda context: context.drawn(USUAL_BUDGETS), lambda n: 0.15 * n),
    "widths": Detector(_widths, lambda n: max(30, 0.15 * n), if_empty=""),
    "boundaries": Detector(
        _boundaries, lambda n: max(15, 0.15 * n, 0.3 * n - 100), if_empty="", grows=True, extra_builds=0.15
    ),
    "edges": Detector(_edges, lambda n: max(7, min(10, n / 4), 0.21 * n), _no_edges),
    "short_sums": Detector(_short_sums, lambda n: max(2, 0.04 * n)),
    "repeat": Detector(lambda context: context.drawn(USUAL_BUDGETS, launch=["repeat"]), lambda n: 0.03 * n),
    "unpadded": Detector(lambda context: context.drawn(USUAL_BUDGETS, 0.8), lambda n: max(6, 0.15 * n)),
    "pages": Detector(
        lambda context: context.drawn(USUAL_BUDGETS, 0.6, launch=["page_after", "page_after", "page_before"]),
        lambda n: max(6, 0.15 * n),
        _no_pages,
        needs_launches=True,
    ),
    "constants": Detector(
        lambda context: context.drawn(USUAL_BUDGETS, build=["constants"]),
        lambda n: min(1 + n / 150, 16),
        shares_builds=False,
        needs_launches=True,
    ),
    "large": Detector(_large, lambda n: max(2, min(n / 20, 30)), _no_growth, False, grows=True),
    "huge": Detector(lambda context: _large(context, 2**24), lambda n: 9, shares_builds=False, grows=True),
    "index64": Detector(
        _past_int,
        lambda n: 6,
        shares_builds=False,
        if_empty="no case past 2^31 elements fits both the kernel and the memory",
        grows=True,
    ),
}
"""In the order in which they run. `huge` runs when asked for, and `index64` for a kernel with 64-bit indices.

Padding hides a stray read, so some cases have none: `unpadded` under the sanitizer, and `pages` without it.
"""
