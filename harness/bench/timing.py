"""Times a kernel on a problem by the device's own clock, beside the best built-in kernel."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck, Unfit, Unsupported
from pitchspec.device.worker.backend import Worker
from pitchspec.harness.execute.compare import Fault
from pitchspec.harness.execute.execution import LaunchOptions
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.op import count_elements
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject
from pitchspec.harness.ops import BUILT_IN
from pitchspec.harness.runs.tasks import Check
from pitchspec.harness.subjects.kernel.load import built_in_kernels
from pitchspec.reference import SpecError

from .tuned import tuned_plan

TIMED = LaunchOptions(timed_runs=200)
_TIMEOUT = 10
_STEPS_OF_A_MOVE = 4
_LARGE_WEIGHT = 2**24


class Timing(NamedTuple):
    plan: Plan
    seconds: float
    """The time of the fastest run, which other load on the machine disturbs least."""

    @property
    def rate(self) -> tuple[float, str]:
        """A product and its sum are two operations. A moved element is read once and written once."""
        plan, tensors = self.plan, self.plan.tensors
        if plan.contract.op.name == "convolution" or plan.work > _STEPS_OF_A_MOVE * count_elements({}, plan.shapes):
            return 2 * plan.work / self.seconds / 1e9, "GFLOP/s"
        moved = sum(tensor.count * tensor.element.bytes for tensor in tensors.values())
        if plan.contract.op.name == "index_select":
            moved = tensors["output"].count * (tensors["input0"].element.bytes + tensors["output"].element.bytes)
        return moved / self.seconds / 1e9, "GB/s"


class Faulty(Exception):
    """The kernel is wrong on the problem, so its time means nothing."""

    def __init__(self, plan: Plan, fault: Fault) -> None:
        super().__init__(fault.message)
        self.plan, self.fault = plan, fault


def large_case(space: CaseSpace) -> Case:
    """The simplest case, with its sizes doubled in turn for as long as the kernel takes that."""
    plan = next(Generator(space).plans("any", [2_000]), None)
    if plan is None:
        raise CannotCheck(f"{space.subject.name}: no case was found that meets the precondition")
    # Those that multiply others, such as the batch, stay small.
    growing = [key for key in reversed(space.sizes) if int(max(space.settings[key].options)) >= 8]
    while growing:
        key = growing.pop(0)
        grown = space.valid({**plan.values, key: 2 * plan.values[key]})
        if grown and grown.weight <= _LARGE_WEIGHT and grown.values[key] <= _LARGE_WEIGHT:
            plan, growing = grown, [*growing, key]
    settings = space.case(plan).settings
    return Case(space.subject.op.name, tuple((key, value) for key, value in settings if key in space.shaping))


def measure(plan: Plan, worker: Worker) -> Timing:
    """The very build that is timed is first compared with the reference."""
    subject = plan.contract
    assert isinstance(subject, Subject)
    plan = plan.with_settings(build="constants", data="reals")
    run = Launcher(subject.host(limitations := Limitations()), worker, limitations).execute(plan, _TIMEOUT, TIMED)
    if run.fault:
        raise Faulty(plan, run.fault)
    assert run.outcome
    if not min(run.outcome.seconds, default=0) > 0:
        raise Unfit("the launch is too short for the device's clock")
    return Timing(plan, min(run.outcome.seconds))


def best_built_in(kernel: Subject, case: Case, worker: Worker) -> Timing | None:
    """The tuned kernel if it takes the problem, or else the fastest of the others.

    All get the types of `kernel`. Layouts are part of a move's problem, but a convolution may choose its own.
    """
    if case.op not in BUILT_IN:
        return None
    formats = {name: kernel.formats[name] for name in CaseSpace(kernel).read(case).tensors}
    header = {"dtypes": " ".join(f"{name}={form.dtype}" for name, form in formats.items())}
    if case.op != "convolution":
        header["layouts"] = " ".join(f"{name}={form.layout.name}" for name, form in formats.items())
        case = Case(case.op, (*case.settings, *((name, str(form)) for name, form in formats.items())))
    with suppress(NotTaken):
        plan = tuned_plan(worker.device, case)
        if all(plan.contract.formats[name].dtype == form.dtype for name, form in formats.items()):
            return next(_timings([plan], worker), None)
    return min(_timings(_untuned_plans(case, header), worker), key=lambda timing: timing.seconds, default=None)


def _untuned_plans(case: Case, header: dict[str, str]) -> Iterator[Plan]:
    for name, path in built_in_kernels().items():
        with suppress(CannotCheck, SpecError):  # It is of another op, or does not take the problem.
            variants = [] if name.startswith("tuned_") else Check(path=path, name=name, header=header).kernels()
            yield from (CaseSpace(kernel).read(case) for kernel in variants if kernel.op.name == case.op)


def _timings(plans: Iterable[Plan], worker: Worker) -> Iterator[Timing]:
    """Times the kernels that this device can run, and gets right."""
    for plan in plans:
        with suppress(CannotCheck, Faulty, Unfit, Unsupported):
            yield measure(plan, worker)
