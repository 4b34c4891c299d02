"""Joins what the sanitizer saw in a case with what the device left, into one fault for each cause."""

import numpy as np

from pitchspec.device.errors import Declined
from pitchspec.device.launch import Outcome, same_bits
from pitchspec.harness.model.limitations import LimitationKind

from .compare import Fault, outputs_of
from .execution import Execution
from .launcher import Launcher
from .sanitizing import MAX_WORK, SANITIZER_SECONDS, broken_rules, wrong_result, wrong_with_zeros

_STRAY = ("invalid_read", "invalid_write")
_UNSET = "uninitialised_value"


def verdict(sanitizer: Launcher, inside: Execution, outside: Execution | None) -> Execution:
    """Gives the device's execution if there is one, and otherwise the sanitizer's, with the faults of both."""
    assert inside.outcome
    outcome, symptom = inside.outcome, outside.fault if outside else None
    faults, is_spoilt = broken_rules(inside)
    is_judged, own = not (is_spoilt or outcome.cut_short), None
    is_alike = bool(outside and outside.outcome and _are_alike(outcome, outside.outcome))
    has_op = inside.workload.plan.contract.op.judges_values
    if is_judged and is_alike and not (outcome.reports and (symptom or not has_op)):
        own = symptom
    elif is_judged:
        own = wrong_result(sanitizer, inside)
    if own and own.kind == _UNSET and sanitizer.host.gpu:
        # It may be in every case of a kernel, and would hide all else.
        faults, own, symptom = [*faults, own], wrong_with_zeros(sanitizer, inside), None
    if is_judged and not own and symptom and symptom.kind == "write_outside":
        # A host may round a buffer up, and a write into that room shows only against guard bands.
        own = sanitizer.execute(inside.workload.plan, SANITIZER_SECONDS, inside.options._replace(guarded=True)).fault
    if inside.forgiven and not inside.ran_in_lock_step:
        is_wrong, own, symptom = bool(symptom if outside else own), None, None
        is_judged &= not is_wrong
        if is_wrong and not faults:
            reason = "its lanes must run in step, or be read while idle, as only a GPU's can"
            sanitizer.limitations.add(LimitationKind.lock_step, f"some cases were not judged: {reason}")
            raise Declined(reason)
    if outcome.cut_short and not faults:
        reason = f"the sanitizer did not finish the cases that need more than 2^{MAX_WORK.bit_length() - 1} steps"
        sanitizer.limitations.add(LimitationKind.work_limit, reason)
    rules = [fault._replace(only_on="sanitizer") for fault in faults]
    if own and symptom and outside and _is_shared(own, symptom, inside, outside, bool(rules)):
        found = [symptom, *rules]
    else:
        found = _combined(rules, own, symptom, is_judged)
    is_harmless = is_judged and not (own or symptom)
    found = [fault._replace(branches=frozenset(inside.branches), is_harmless=is_harmless) for fault in found]
    return (outside or inside)._replace(
        fault=next(iter(found), None),
        other_faults=tuple(found[1:]),
        divergent=inside.divergent,
        sanitized=bool(faults or (inside.submitted and not outcome.cut_short)),
        work=outcome.work,
        covered=inside.covered,
    )


def is_stray(fault: Fault) -> bool:
    """Says whether it is an access outside one of the case's own buffers."""
    return fault.kind in _STRAY and fault.marks is not None


def _are_alike(one: Outcome, other: Outcome) -> bool:
    return one.strays == other.strays and all(
        a is b or (a is not None and b is not None and same_bits(a, b))
        for a, b in zip(one.buffers, other.buffers, strict=True)
    )


def _is_shared(own: Fault, symptom: Fault, inside: Execution, outside: Execution, breaks_rules: bool) -> bool:
    """Says whether both runs show one fault that no broken rule explains, as a stray read of 0 or of poison would."""
    if (own.kind, own.marks, own.source) != (symptom.kind, symptom.marks, symptom.source):
        return False
    if not (breaks_rules and own.kind == "wrong_value" and own.marks and inside.outcome and outside.outcome):
        return True
    one, other = (
        np.concatenate(
            [
                buffer.tensor.element.values(buffer.logical(after)).astype(np.float64).ravel()
                for buffer, after in outputs_of(inside.workload, outcome)
            ]
        )
        for outcome in (inside.outcome, outside.outcome)
    )
    with np.errstate(all="ignore"):  # The two may round differently, which is far less.
        return np.allclose(one, other, 1e-2, 1e-2 * np.abs(one[np.isfinite(one)]).max(initial=0), equal_nan=True)


def _combined(rules: list[Fault], own: Fault | None, symptom: Fault | None, is_judged: bool) -> list[Fault]:
    """Gives one fault for each cause, from the rules that were broken, the sanitizer's results and the device's."""
    stray = next((fault for fault in reversed(rules) if fault.kind in _STRAY), None)
    if stray and symptom and is_stray(stray) and symptom.kind not in ("crash", "hang"):
        return [symptom._replace(source=stray.source, note=stray.message), *(f for f in rules if f is not stray)]
    suspect = stray or next((fault for fault in rules if fault.kind == _UNSET), None)
    if suspect and own and not is_stray(suspect):  # In a library it is mostly harmless, so it may not be the cause.
        traced = (
            own._replace(source=suspect.source, note=f"this may be why: {suspect.message}")
            if own.kind == "wrong_value"
            else own
        )
        return [traced._replace(only_on="sanitizer"), *rules]
    if stray or (rules and not is_judged):  # The results follow from what was read or written.
        return rules
    if own and (own.source or not symptom):
        return [*rules, own._replace(only_on="sanitizer")]
    if symptom and not (rules and symptom.kind == "crash"):
        return [symptom._replace(only_on="device" if is_judged and not own else ""), *rules]
    return rules
