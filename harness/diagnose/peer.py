"""Asks a library's CPU backend about a fault. If both backends fail, the call may be invalid, or our op wrong."""

from contextlib import suppress

import numpy as np

from pitchspec.device.errors import CannotCheck, Declined, Unfit
from pitchspec.harness.execute.compare import disagreement, outputs_of
from pitchspec.harness.execute.execution import Execution
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.model.host import Host
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.plan import Plan


class InvalidCall(Declined):
    """The case that failed has views which the library's CPU backend does not take either."""


def is_invalid(executor: Executor, plan: Plan, timeout: float) -> bool:
    """Says whether the peer takes a failing case only without its views."""
    host = executor.host

    def failure(case: Plan) -> str:
        assert host.peer
        with suppress(CannotCheck, Unfit):
            fault = Launcher(host.peer, executor.launcher.backend, Limitations()).execute(case, timeout).fault
            return fault.kind if fault else ""
        return ""

    return bool(host.peer) and host.rules_out(plan, failure)


def refuse_invalid(executor: Executor, plan: Plan, timeout: float) -> None:
    if is_invalid(executor, plan, timeout):
        raise InvalidCall("the library's CPU backend does not take these views either, so it is no valid call")


def peer_sides_with(launcher: Launcher, peer: Host, plan: Plan, timeout: float) -> bool | None:
    """Says whether the peer is nearer to the subject than to the op, where the subject is wrong. None if it cannot say.

    Its own verdict would not do, since a CPU backend may round far more coarsely than the kernels.
    """
    with suppress(CannotCheck, Unfit):
        ours = launcher.execute(plan, timeout)
        theirs = Launcher(peer, launcher.backend, Limitations()).execute(plan, timeout)
        if theirs.outcome and not theirs.fault:
            return False
        if ours.outcome and theirs.outcome:
            return _is_nearer(ours, theirs)
    return None


def _is_nearer(ours: Execution, theirs: Execution) -> bool | None:
    assert ours.outcome and theirs.outcome
    pairs = zip(outputs_of(ours.workload, ours.outcome), outputs_of(theirs.workload, theirs.outcome), strict=True)
    for (buffer, found), (_, second) in pairs:
        expected, tensor = ours.workload.expected[buffer.operand], buffer.tensor
        found, second = buffer.logical(found), buffer.logical(second)
        rounding = ours.workload.plan.contract.rounding_to(tensor.dtype)
        if (wrong := disagreement(expected, found, tensor.dtype, rounding)).any():
            values = (tensor.element.values(found), tensor.element.values(second), expected.value.reshape(wrong.shape))
            subjects, peers, right = (each[wrong].astype(np.float64) for each in values)
            with np.errstate(invalid="ignore"):
                same = (subjects == peers) | (np.isnan(subjects) & np.isnan(peers))
                return bool(np.all(same | (abs(peers - subjects) < abs(peers - right))))
    return None
