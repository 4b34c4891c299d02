"""clDNN's choice among the kernels that can run a problem."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import SpecError, unknown
from .abilities import check_support
from .grids import Grid
from .kernels import KERNELS, Kernel, check_axis_list
from .problems import Convolution, Hardware, IndexSelect


@dataclass(frozen=True, kw_only=True)
class Dispatch(Grid):
    """The chosen kernel, with its grid."""

    kernel: str
    rank: int | None
    """From 1, the best, to 9. A fallback has none."""
    errata: tuple[str, ...]
    """The defects, K1 to K5, that upstream's own kernel would meet on this problem."""
    passed_over: Mapping[str, str]
    """Why each other kernel was refused or outranked."""


def estimated_time(rank: int | None) -> float:
    return 1e6 if rank is None else rank * 1e-7


def fastest(times: Mapping[str, float]) -> str:
    """The kernel with the least estimated time; of equals, the first."""
    return min(times, key=times.__getitem__)


def select(
    problem: Convolution | IndexSelect, hardware: Hardware, upstream: bool = False, *, kernel: str | None = None
) -> Dispatch:
    """Choose a kernel, or take the one that `kernel` names. A sole candidate's refusal is raised as it is."""
    candidates = {candidate.name: candidate for candidate in KERNELS if isinstance(problem, candidate.solves)}
    if kernel is not None:
        if kernel not in candidates:
            raise SpecError("choice.rank", unknown(f"{type(problem).__name__} kernel", kernel, candidates))
        candidates = {kernel: candidates[kernel]}
    grids, reasons = {}, {}
    for name, candidate in candidates.items():
        try:
            grids[name] = _validate(candidate, problem, hardware, upstream)
        except SpecError as refusal:
            reasons[name] = refusal.args[1]
            if len(candidates) == 1:
                raise SpecError(refusal.label, f"{name}: {reasons[name]}") from None
    if not grids:
        listed = "; ".join(f"{name}: {reason}" for name, reason in reasons.items())
        raise SpecError("choice.rank", f"no kernel takes the problem. {listed}")
    best = candidates[fastest({name: estimated_time(candidates[name].rank) for name in grids})]
    reasons |= {name: f"it could run, but {best.name} outranks it" for name in grids if name != best.name}
    errata = tuple(erratum for erratum, met in best.errata(problem, grids[best.name]).items() if met)
    return Dispatch(**vars(grids[best.name]), kernel=best.name, rank=best.rank, errata=errata, passed_over=reasons)


def _validate(kernel: Kernel[Any], problem: Convolution | IndexSelect, hardware: Hardware, upstream: bool) -> Grid:
    check_support(kernel.abilities, problem, hardware, upstream=upstream)
    if isinstance(problem, IndexSelect) and not upstream:
        check_axis_list(problem)
    return kernel.grid(problem, hardware)
