"""Buffers that touch a protected page, so that a stray read crashes. It serves on a CPU where there is no sanitizer."""

from contextlib import suppress

from pitchspec.device.errors import Unfit
from pitchspec.harness.execute.execution import Execution, LaunchOptions
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.execute.method import Method
from pitchspec.harness.model.limitations import LimitationKind
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search.detector import Context, Detector

_NO_CPU = "protected pages need a CPU device"


class PageBefore(Method):
    side = "before"

    def options(self, plan: Plan) -> LaunchOptions:
        """Guard bands would lie between a buffer and its page."""
        return LaunchOptions(guarded=False, placement="page_before")

    def followed_up(self, first: Execution, device: Launcher, timeout: float) -> Execution:
        if device.device.kind != "cpu":
            raise Unfit(_NO_CPU)
        if not (first.fault and first.fault.kind == "crash" and not first.fault.source):
            return first
        message = f"with a protected page just {self.side} each buffer, {first.fault.message}"
        return first._replace(fault=first.fault._replace(message=message))


class PageAfter(PageBefore):
    """A buffer that ends at a page does not start aligned, and a kernel may count on one that does."""

    side = "after"
    _needs_alignment = False

    def options(self, plan: Plan) -> LaunchOptions:
        return LaunchOptions(guarded=False, placement="page_after_aligned" if self._needs_alignment else "page_after")

    def followed_up(self, first: Execution, device: Launcher, timeout: float) -> Execution:
        plan, options = first.workload.plan, first.options
        with suppress(Unfit):  # The fault then stands.
            is_suspect = first.fault and not self._needs_alignment
            if is_suspect and device.execute(plan, timeout, options._replace(placement="open_after")).fault:
                first = device.execute(plan, timeout, options._replace(placement="page_after_aligned"))
                self._needs_alignment = first.fault is None
        if self._needs_alignment:
            reason = "the kernel needs aligned buffers, so a protected page may lie some bytes past a buffer's end"
            device.limitations.add(LimitationKind.alignment, reason)
        return super().followed_up(first, device, timeout)


def _obstacle(context: Context) -> str:
    return context.subject.opaque or ("" if context.executor.launcher.device.kind == "cpu" else _NO_CPU)


DETECTOR = Detector(
    lambda context: context.drawn(unpadded=0.6, launch=["page_after", "page_after", "page_before"]),
    lambda examples: max(6, 0.15 * examples),
    order=80,
    methods={"page_after": PageAfter, "page_before": PageBefore},
    applies=lambda context: not context.executor.sanitizes,
    obstacle=_obstacle,
)
