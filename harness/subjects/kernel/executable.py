"""A kernel file on one backend: builds it, and turns a plan's dispatches into OpenCL calls."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import NamedTuple

from pitchspec.device.backend import Backend
from pitchspec.device.build import Build, Request
from pitchspec.device.builder import MOST_IN_FLIGHT, Builder
from pitchspec.device.code import Code
from pitchspec.device.emulation import DIVERGENT, features, is_divergent
from pitchspec.device.errors import BuildError, Unsupported
from pitchspec.device.groups import is_uniform
from pitchspec.device.jit import C_TYPES
from pitchspec.device.launch import Call, Launch, Outcome
from pitchspec.device.options import parse_options
from pitchspec.device.program import Template
from pitchspec.device.quirks import may_relax_math
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.case import WIDTH
from pitchspec.harness.model.contract import Contract
from pitchspec.harness.model.dispatch import Dispatch, Mapped
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import BadLaunch, Executable, LaunchOptions
from pitchspec.reference.selection.grids import default_local_size

from .arguments import Given, bind

_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


class _Step(NamedTuple):
    """A dispatch, with how it is built."""

    dispatch: Dispatch
    builder: Builder
    request: Request
    code: Code


def _other_local_size(plan: Plan, step: _Step) -> tuple[int, ...] | None:
    """One that a runtime which is left the choice could make."""
    size = step.dispatch.global_size
    if step.dispatch.local_size or min(size) < 1 or step.code.attribute("reqd_work_group_size"):
        return None
    return default_local_size(size) if plan.values["seed"] % 2 else (1,) * len(size)


class KernelExecutable(Executable):
    queues = True

    def __init__(
        self, contract: Contract, template: Template, options: Sequence[str], backend: Backend, limitations: Limitations
    ) -> None:
        self._template, self._options, self._backend, self._limitations = template, options, backend, limitations
        self.device = device = backend.device
        if (contract.images or any(layout.image for layout in contract.layouts.values())) and not device.images:
            raise Unsupported("the device has no images")
        flushes = contract.accumulator == "f16"
        if parse_options(options).flushes or not device.denormals:
            cause = "the options allow it" if device.denormals else f"{device.runtime} does so"
            limitations.add(LimitationKind.flushed_subnormals, f"subnormal numbers may be taken as zero, as {cause}")
            flushes = True
        relaxed = parse_options(options).relaxed and may_relax_math(device)
        self.arithmetic = contract.arithmetic(flushes, relaxed, parse_options(options).finite_only)
        if self.arithmetic.relaxed:
            limitations.add(LimitationKind.relaxed_math, "built-in functions may be rough, as the options allow it")
        self._extensions = device.extensions | features(device).keys()
        self._non_uniform = parse_options(options).non_uniform
        has = {"FP16_SUPPORTED": "cl_khr_fp16" in self._extensions, "FP64_SUPPORTED": "cl_khr_fp64" in self._extensions}
        self._abilities = {name: str(int(yes)) for name, yes in has.items() if template.helpers}
        self._builders: dict[str | None, Builder] = {}
        self._steps = lru_cache(MOST_IN_FLIGHT)(self._steps_of)

    def _builder(self, entry: str | None) -> Builder:
        if entry not in self._builders:
            self._builders[entry] = Builder(self._backend, self._template, self._options, entry)
        return self._builders[entry]

    def _steps_of(self, plan: Plan) -> list[_Step]:
        # Constants change what an optimiser makes of the code, and the sanitizer checks it before any has.
        compile_all = (plan.values["build"] == "constants" and not self.device.sanitizer) or plan.span >= 2**31
        lanes, steps = plan.values[WIDTH], []
        for dispatch in plan.dispatches:
            non_uniform = self._non_uniform and not is_uniform(dispatch.global_size, dispatch.local_size)
            macros, alternatives = (
                {**self._abilities, **plan.macros, **dispatch.defines},
                plan.presentation.alternatives,
            )
            request = Request(macros, dispatch.local_size, compile_all, non_uniform, alternatives, lanes)
            builder = self._builder(dispatch.entry)
            with self._explaining():
                steps.append(_Step(dispatch, builder, request, builder.entry_code(macros)))
        return steps

    @property
    def builds(self) -> int:
        return sum(map(len, self._builders.values()))

    @property
    def compiled(self) -> frozenset[str] | None:
        each = [builder.compiled for builder in self._builders.values()]
        return None if None in each else frozenset().union(*filter(None, each))

    def build_key(self, plan: Plan) -> Hashable:
        return tuple((step.dispatch.entry, step.builder.key(step.request)) for step in self._steps(plan))

    def prepare(self, plans: Sequence[Plan]) -> None:
        requests: dict[Builder, list[Request]] = {}
        for plan in plans:
            for step in self._steps(plan):
                requests.setdefault(step.builder, []).append(step.request)
        with self._explaining():
            for builder, wanted in requests.items():
                builder.prepare(wanted)

    def build(self, plan: Plan) -> None:
        with self._explaining():
            for step in self._steps(plan):
                step.builder.get(step.request)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """A skip only if the compiler objects to a missing type as such, and not to a file or a call that names it."""
        try:
            yield
        except BuildError as error:
            complaints = [re.sub(r"^.*?:\d+:\d+:", "", line) for line in str(error).splitlines() if "error" in line]
            for scalar, extension in _EXTENSIONS.items():
                lacks = rf"{extension}|(?:type|identifier|name|function|to|of) '(?:\w+ )*(?:as_|convert_)?{scalar}\d*'"
                if extension not in self._extensions and any(re.search(lacks, line) for line in complaints):
                    raise Unsupported(f"it computes in a type that needs {extension}, which the device lacks") from None
            raise type(error)(f"it does not build on {self.device.label}:\n{error}") from None

    def codes(self, plan: Plan) -> list[Code]:
        return [step.code for step in self._steps(plan)]

    def other_local_sizes(self, plan: Plan) -> list[tuple[int, ...]]:
        return [size for step in self._steps(plan) if (size := _other_local_size(plan, step))]

    def mismatches(self, plan: Plan) -> list[str]:
        """A kernel may well take bytes or words."""
        found = []
        for step in (step for step in self._steps(plan) if not step.dispatch.arguments):
            parameters = step.builder.get(step.request).parameters
            for (name, tensor), parameter in zip(plan.tensors.items(), parameters, strict=False):
                element = re.sub(r"\d*\*$", "", parameter.type)
                if element in C_TYPES.values() and element != C_TYPES.get(tensor.dtype, element):
                    declared = f"{parameter.type} {parameter.name}"
                    found.append(f"the parameter `{declared}` is given {name}, which holds {tensor.dtype}")
        return found

    def _build(self, step: _Step, divergent: bool) -> Build:
        with self._explaining():
            build = step.builder.get(step.request)
        self.any_width |= build.any_width
        if build.emulation.exchanges:
            if divergent:
                raise Unsupported(DIVERGENT)
            width = "the width that each case names" if build.any_width else f"a width of {build.lanes}"
            reason = f"on {self.device.runtime} they are emulated, at {width}"
            self._limitations.add(LimitationKind.emulated_sub_groups, reason)
        return build

    def _given(self, plan: Plan, code: Code, buffers: Sequence[OperandBuffer], number: int) -> Given:
        own = [(n, buffer) for n, buffer in enumerate(buffers) if buffer.launch in (None, number)]
        places = {name: n for n, buffer in own for name in (buffer.operand, buffer.holds) if name}
        shapes = {name: image for name in plan.tensors if (image := plan.image(name))}
        images = {name: "image2d_t" if height else "image1d_buffer_t" for name, (_, height, _) in shapes.items()}
        return Given(places, plan.scalar, images, code)

    def launch_of(self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions) -> Launch:
        memory, launches = [buffer.memory for buffer in buffers], plan.presentation.launches
        calls: list[Call] = []
        for step in self._steps(plan):
            dispatch, request = step.dispatch, step.request
            build, size, local = self._build(step, options.divergent), dispatch.global_size, dispatch.local_size
            if min(size) < 0 or min(local or [1]) < 1 or not (request.non_uniform or is_uniform(size, local)):
                raise BadLaunch("bad_grid", f"the global size is {size}, which the local size {local} does not divide")
            if options.other_groups:
                local = local or _other_local_size(plan, step)
            mapped = dispatch.arguments or [Mapped(name) for name in (*plan.tensors, *plan.scratch)]
            constants = step.builder.as_built(request).constants
            for number in range(launches or 1):
                numbered = [*mapped, Mapped(number, "uint")] if launches else mapped
                arguments = bind(numbered, build.parameters, self._given(plan, step.code, buffers, number))
                calls += build.calls(constants, memory, arguments, size, local) if min(size) else []
        return options.applied_to(Launch(memory, calls, timed_runs=options.timed_runs))

    def launch(self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions, timeout: float) -> Outcome:
        return self.enqueue(plan, buffers, options, timeout)()

    def enqueue(
        self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions, timeout: float
    ) -> Callable[[], Outcome]:
        launch = self.launch_of(plan, buffers, options)
        if not launch.calls:
            return lambda: Outcome([None] * len(buffers))
        return partial(self._outcome, plan, self._backend.enqueue(launch, timeout), len(buffers))

    def flush(self) -> None:
        self._backend.flush()

    def _outcome(self, plan: Plan, wait: Callable[[], Outcome], operands: int) -> Outcome:
        outcome, source = wait(), self._template.source
        outcome.reports = [report._replace(source=source.quoted(report.places)) for report in outcome.reports]
        outcome.divergent = is_divergent(outcome.divergence, self.codes(plan))
        del outcome.buffers[operands:]  # Those of our added parameters came last.
        return outcome
