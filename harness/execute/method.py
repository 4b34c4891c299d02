"""How a case is launched on the device. A case's `launch` setting names its method."""

from pitchspec.device.errors import Unfit
from pitchspec.harness.model.plan import Plan

from .execution import PLAIN, Execution, LaunchOptions
from .launcher import Launcher


class Method:
    """The plain method, with one launch between guard bands. A detector may bring another, as a subclass."""

    def options(self, plan: Plan) -> LaunchOptions:
        """Gives the options of the case's first launch."""
        return PLAIN

    def followed_up(self, first: Execution, device: Launcher, timeout: float) -> Execution:
        """Gives the case's verdict, from its first launch and from any more that this makes."""
        plan, fault = first.workload.plan, first.fault
        # A NaN that was read and carried through a sum looks just like one that was never overwritten.
        if fault and fault.kind == "unwritten" and plan.values["fill"] == "nan":
            try:
                finite = device.execute(plan.with_settings(fill="noise"), timeout).fault
            except Unfit:
                return first
            if finite is None or finite.kind == "wrong_value":
                message = f"the old content, a NaN, was read: {fault.message}"
                return first._replace(fault=fault._replace(kind="stale_output_read", message=message))
        return first
