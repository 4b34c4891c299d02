"""The detectors. Each is a way to choose cases; what a case then does is all in its line."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import psutil

from ..case import Value
from ..kernel.plan import Plan
from ..limitations import Limitations
from . import large
from .boundaries import boundary_cases
from .drawing import Drawer
from .launcher import Launcher
from .space import MAX_DRAWN_BLOCK

USUAL_BUDGETS = (2_000, 2_000, 10_000, 10_000, 40_000, 150_000)
_SMALL = (300, 1_000, 3_000)
"""Budgets of weight. Oclgrind does about a hundred thousand steps a second."""


class Search(NamedTuple):
    drawer: Drawer
    launcher: Launcher
    genomes: Iterator[bytes]
    tried: Callable[[str, int], bool]
    """Whether a case with this value of a size has passed."""

    def drawn(self, budgets: Sequence[int], unpadded: float = 0.15, **manners: Sequence[Value]) -> Iterator[Plan]:
        """Cases that take each of the given settings' values in turn."""
        kernel = self.drawer.space.kernel
        kinds = [kind for kind in manners.get("data", ("integers", "reals")) if kind in kernel.data] or kernel.data
        turns = itertools.cycle(itertools.product(*{**manners, "data": kinds}.values()))
        plans = self.drawer.plans(self.genomes, _SMALL if self.launcher.device.simulator else budgets, unpadded)
        for plan, turn in zip(plans, turns, strict=False):
            yield plan.in_manner(**dict(zip({**manners, "data": kinds}, turn, strict=True)))

    def roomy(self) -> Iterator[Plan]:
        """Light cases to be grown. Whole numbers keep even the longest sum exact."""
        plans = itertools.islice(self.drawn(_SMALL[:1], 0.5, data=["integers"]), 1, 200)
        return (plan for plan in plans if min(plan.tensors["output"].count, plan.work) > 1)


class Detector(NamedTuple):
    cases: Callable[[Search], Iterator[Plan]]
    quota: Callable[[int], float]
    """Its share of so many examples."""
    obstacle: Callable[[Search], str] = lambda search: ""
    shares_builds: bool = True
    if_empty: str = "the precondition allows none of its cases"
    grows: bool = False
    """Whether its sizes may be too much for an array whose length is compiled in."""
    extra_builds: float = 0
    """For each of its cases, beyond the search's own budget."""


def _boundaries(search: Search) -> Iterator[Plan]:
    drawer, launcher = search.drawer, search.launcher
    kinds = drawer.space.kernel.data
    for number, key, plan in boundary_cases(drawer, search.tried):
        plan = plan.in_manner(data="reals" if "reals" in kinds else kinds[0], seed=number)
        if number > MAX_DRAWN_BLOCK:
            impractical = launcher.device.simulator or key in large.compiled_sizes(drawer, launcher.rig)
            if impractical or not (number <= 4096 or large.is_quick(drawer, launcher.rig, plan, key, Limitations())):
                continue
        yield plan


def _edges(search: Search) -> Iterator[Plan]:
    return search.drawn(USUAL_BUDGETS[:4], data=("specials", "ties", "limits", "wide", "specials", "tiny", "far"))


def _no_edges(search: Search) -> str:
    plain = set(search.drawer.space.kernel.data) <= {"integers", "reals"}
    return "the header's `data` leaves out every edge value" * plain


def _short_sums(search: Search) -> Iterator[Plan]:
    """The bound grows with a sum's length, so a narrow type shows best in the lightest cases."""
    return search.drawn((40, 150, 600), data=("reals", "wide"))


def _large(search: Search, limit: int = 2**16) -> Iterator[Plan]:
    by_sizes = large.by_sizes(search.drawer, search.launcher.rig, search.roomy(), limit, search.launcher.limitations)
    if limit <= 2**16 and "positive" in search.drawer.space.kernel.data:
        # Among small whole numbers a maximum comes early, and beside a sum that cancels a bound is wide.
        by_sizes = (case for plan in by_sizes for case in (plan, plan.in_manner(data="positive")))
    in_turns = itertools.zip_longest(large.by_padding(search.drawer, search.roomy(), limit), by_sizes)
    return (plan for pair in in_turns for plan in pair if plan)


def _past_int(search: Search) -> Iterator[Plan]:
    plans = large.by_padding(search.drawer, search.roomy(), 2**31)
    return (plan for plan in plans if large.fits(search.launcher.rig, plan, psutil.virtual_memory().available))


def _simulated(search: Search) -> str:
    return "the device is a simulator" * search.launcher.device.simulator


def _no_pages(search: Search) -> str:
    return "protected pages need a CPU device" * (search.launcher.device.kind != "cpu")


DETECTORS = {
    "shapes": Detector(lambda search: search.drawn(USUAL_BUDGETS), lambda n: 0.15 * n),
    "boundaries": Detector(
        _boundaries, lambda n: max(15, 0.15 * n, 0.3 * n - 100), if_empty="", grows=True, extra_builds=0.15
    ),
    "edges": Detector(_edges, lambda n: max(7, 0.21 * n), _no_edges),
    "short_sums": Detector(_short_sums, lambda n: max(2, 0.04 * n)),
    "repeat": Detector(lambda search: search.drawn(USUAL_BUDGETS, launch=["repeat"]), lambda n: 0.03 * n, _simulated),
    "oclgrind": Detector(
        lambda search: search.drawn(_SMALL, 0.6, launch=["oclgrind"]),
        lambda n: min(2 * math.sqrt(n), n / 5, 60 + n / 250),
        lambda search: search.launcher.workers.no_simulator,
        shares_builds=False,
    ),
    "pages": Detector(
        lambda search: search.drawn(USUAL_BUDGETS, 0.6, launch=["page_after", "page_after", "page_before"]),
        lambda n: max(6, 0.15 * n),
        _no_pages,
    ),
    "constants": Detector(
        lambda search: search.drawn(USUAL_BUDGETS, build=["constants"]),
        lambda n: min(1 + n / 150, 16),
        shares_builds=False,
    ),
    "large": Detector(_large, lambda n: max(2, min(n / 20, 30)), _simulated, False, grows=True),
    "huge": Detector(lambda search: _large(search, 2**24), lambda n: 9, _simulated, False, grows=True),
    "index64": Detector(
        _past_int,
        lambda n: 6,
        _simulated,
        False,
        "no case past 2^31 elements fits both the kernel and the memory",
        grows=True,
    ),
}
"""In the order in which they run. `huge` runs when asked for, and `index64` for a kernel with 64-bit indices."""
