"""One kernel on one device: builds it, launches a case, and says what went wrong."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pitchspec.device.backend import Backend
from pitchspec.device.builder import Builder, Request
from pitchspec.device.code import Code
from pitchspec.device.errors import BuildError, Crash, Hang, Unsupported
from pitchspec.device.launch import Launch, Outcome, Placement
from pitchspec.device.options import parse_options
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.subjects.kernel.arguments import TooNarrow
from pitchspec.harness.subjects.kernel.kernel import Kernel
from pitchspec.harness.subjects.kernel.plan import Plan
from pitchspec.reference.ops.bounds import Arithmetic

from .buffers import BadGrid, Workload
from .compare import Fault, judge

_STEPS_PER_SECOND = 5e6
"""Far below what any device does: a case gets its patience again for this much work."""
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


class LaunchOptions(NamedTuple):
    """How one launch departs from the plain way."""

    guarded: bool = True
    placement: Placement = "aligned"
    local_size: tuple[int, ...] | None = None
    """For a kernel that leaves it to the runtime."""
    clean: Collection[str] = ()
    poison_variables: bool = False
    timed_runs: int = 0


class Execution(NamedTuple):
    workload: Workload
    outcome: Outcome | None
    fault: Fault | None
    options: LaunchOptions


class Executable:
    def __init__(self, kernel: Kernel, backend: Backend, limitations: Limitations | None = None) -> None:
        self.kernel, self.backend, self.device = kernel, backend, backend.device
        self._limitations = limitations or Limitations()
        if any(layout.image for layout in kernel.layouts.values()) and not self.device.images:
            raise Unsupported("the device has no images")
        self.builder = Builder(backend, kernel.template, kernel.options, kernel.entry)
        flushes = kernel.accumulator == "f16"
        if parse_options(kernel.options).flushes or not self.device.denormals:
            cause = "the options allow it" if self.device.denormals else f"{self.device.runtime} does so"
            self._limitations.add(
                LimitationKind.flushed_subnormals, f"subnormal numbers may be taken as zero, as {cause}"
            )
            flushes = True
        self.arithmetic = Arithmetic(kernel.accumulator, flushes, kernel.tolerance)
        has = {"FP16_SUPPORTED": self.device.half, "FP64_SUPPORTED": "cl_khr_fp64" in self.device.extensions}
        self._abilities = {name: str(int(yes)) for name, yes in has.items() if kernel.template.helpers}

    def request(self, plan: Plan, poison_variables: bool = False) -> Request:
        compile_all = plan.values["build"] == "constants" or plan.span >= 2**31
        return Request(self._abilities | plan.supplied, plan.local_size, compile_all, poison_variables)

    def prepare(self, plans: Sequence[Plan]) -> None:
        try:
            self.builder.prepare([self.request(plan) for plan in plans])
        except BuildError as error:
            raise self._explained(error) from None

    def code(self, plan: Plan) -> Code:
        """What this case compiles of the kernel, and of the functions that it calls."""
        return self.builder.entry_code(self._abilities | plan.supplied)

    def _explained(self, error: BuildError) -> Exception:
        """A skip only if the compiler objects to a missing type as such, and not to a file or a call that names it."""
        complaints = [re.sub(r"^.*?:\d+:\d+:", "", line) for line in str(error).splitlines() if "error" in line]
        for scalar, extension in _EXTENSIONS.items():
            lacks = rf"{extension}|(?:type|identifier|name|function|to|of) '(?:\w+ )*(?:as_|convert_)?{scalar}\d*'"
            if extension not in self.device.extensions and any(re.search(lacks, line) for line in complaints):
                return Unsupported(f"it computes in a type that needs {extension}, which the device lacks")
        return type(error)(f"it does not build on {self.device.label}:\n{error}")

    def launch_of(self, workload: Workload, options: LaunchOptions) -> Launch:
        request = self.request(workload.plan, options.poison_variables)
        try:
            build = self.builder.get(request)
        except BuildError as error:
            raise self._explained(error) from None
        if build.lanes:
            self._limitations.add(
                LimitationKind.emulated_sub_groups,
                f"on {self.device.runtime} they are emulated, at a width of {build.lanes} only and with barriers "
                "that may hide a race",
            )
        wanted = workload.calls(build.parameters, workload.plan.local_size or options.local_size)
        buffers = [buffer.memory for buffer in workload.buffers]
        calls = [call for each in wanted for call in build.calls(request.constants, buffers, *each)]
        return Launch(buffers, calls, options.placement, options.timed_runs)

    def run(self, plan: Plan, timeout: float, options: LaunchOptions = LaunchOptions()) -> Execution:  # noqa: B008
        """`timeout` is the processor time, in seconds, after which a small case counts as hanging."""
        workload = Workload(plan, self.arithmetic, options.guarded, options.clean)
        seconds = timeout * (1 + (plan.work + plan.span) / _STEPS_PER_SECOND)
        try:
            launch = self.launch_of(workload, options)
            outcome = Outcome([None] * len(launch.buffers))
            if launch.calls:
                meanwhile = None if options.timed_runs else lambda: workload.expected
                outcome = self.backend.launch(launch, seconds, meanwhile)
        except Crash as error:
            return Execution(workload, None, Fault("crash", f"the launch crashed: {error}"), options)
        except Hang as error:
            return Execution(workload, None, Fault("hang", f"the launch did not end: {error}"), options)
        except BadGrid as error:
            return Execution(workload, None, Fault("bad_grid", str(error)), options)
        except TooNarrow as error:
            return Execution(workload, None, Fault("narrow_argument", str(error)), options)
        del outcome.buffers[len(workload.buffers) :]  # The run-time sizes came last.
        return Execution(workload, outcome, judge(workload, outcome), options)
