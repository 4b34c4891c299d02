"""A kernel file on one backend: builds it, and turns a plan's dispatches into OpenCL calls."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager

from pitchspec.device import oclgrind
from pitchspec.device.backend import Backend
from pitchspec.device.build import Build, Request
from pitchspec.device.builder import Builder
from pitchspec.device.code import Code
from pitchspec.device.emulation import features
from pitchspec.device.errors import BuildError, Unsupported
from pitchspec.device.groups import is_uniform, read_notes, with_poison
from pitchspec.device.jit import C_TYPES
from pitchspec.device.launch import Call, Launch, Outcome
from pitchspec.device.options import parse_options
from pitchspec.device.program import Template
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.contract import Contract
from pitchspec.harness.model.dispatch import Dispatch, Mapped
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import BadLaunch, Executable, LaunchOptions
from pitchspec.reference.selection.grids import default_local_size

from .arguments import Given, bind

_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


class KernelExecutable(Executable):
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
        self.arithmetic = contract.arithmetic(flushes)
        self._extensions = device.extensions | features(device).keys()
        self._non_uniform = parse_options(options).non_uniform
        has = {"FP16_SUPPORTED": "cl_khr_fp16" in self._extensions, "FP64_SUPPORTED": "cl_khr_fp64" in self._extensions}
        self._abilities = {name: str(int(yes)) for name, yes in has.items() if template.helpers}
        self._builders: dict[str | None, Builder] = {}

    def _builder(self, entry: str | None) -> Builder:
        if entry not in self._builders:
            self._builders[entry] = Builder(self._backend, self._template, self._options, entry)
        return self._builders[entry]

    def _request(self, plan: Plan, dispatch: Dispatch, poison_variables: bool = False) -> Request:
        compile_all = plan.values["build"] == "constants" or plan.span >= 2**31
        non_uniform = self._non_uniform and not is_uniform(dispatch.global_size, dispatch.local_size)
        macros, global_races = {**self._abilities, **plan.macros, **dispatch.defines}, plan.values["seed"] % 2 == 1
        return Request(macros, dispatch.local_size, compile_all, poison_variables, non_uniform, global_races)

    @property
    def builds(self) -> int:
        return sum(map(len, self._builders.values()))

    @property
    def compiled(self) -> frozenset[str] | None:
        each = [builder.compiled for builder in self._builders.values()]
        return None if None in each else frozenset().union(*filter(None, each))

    def build_key(self, plan: Plan) -> Hashable:
        return tuple((each.entry, self._builder(each.entry).key(self._request(plan, each))) for each in plan.dispatches)

    def prepare(self, plans: Sequence[Plan]) -> None:
        requests: dict[str | None, list[Request]] = {}
        for plan in plans:
            for dispatch in plan.dispatches:
                requests.setdefault(dispatch.entry, []).append(self._request(plan, dispatch))
        with self._explaining():
            for entry, wanted in requests.items():
                self._builder(entry).prepare(wanted)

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

    def _entry_code(self, plan: Plan, dispatch: Dispatch) -> Code:
        return self._builder(dispatch.entry).entry_code({**self._abilities, **plan.macros, **dispatch.defines})

    def codes(self, plan: Plan) -> list[Code]:
        return [self._entry_code(plan, dispatch) for dispatch in plan.dispatches]

    def other_local_sizes(self, plan: Plan) -> list[tuple[int, ...]]:
        return [size for dispatch in plan.dispatches if (size := self._other_local_size(plan, dispatch))]

    def _other_local_size(self, plan: Plan, dispatch: Dispatch) -> tuple[int, ...] | None:
        """One that a runtime which is left the choice could make."""
        size = dispatch.global_size
        if dispatch.local_size or min(size) < 1 or self._entry_code(plan, dispatch).attribute("reqd_work_group_size"):
            return None
        return default_local_size(size) if plan.values["seed"] % 2 else (1,) * len(size)

    def mismatches(self, plan: Plan) -> list[str]:
        """A kernel may well take bytes or words."""
        found = []
        for dispatch in (dispatch for dispatch in plan.dispatches if not dispatch.arguments):
            parameters = self._builder(dispatch.entry).get(self._request(plan, dispatch)).parameters
            for (name, tensor), parameter in zip(plan.tensors.items(), parameters, strict=False):
                element = re.sub(r"\d*\*$", "", parameter.type)
                if element in C_TYPES.values() and element != C_TYPES.get(tensor.dtype, element):
                    declared = f"{parameter.type} {parameter.name}"
                    found.append(f"the parameter `{declared}` is given {name}, which holds {tensor.dtype}")
        return found

    def _build(self, dispatch: Dispatch, request: Request) -> Build:
        with self._explaining():
            build = self._builder(dispatch.entry).get(request)
        if build.lanes:
            self.emulates_sub_groups = True
            self.any_width |= build.any_width
            reason = f"on {self.device.runtime} they are emulated, at a width of {build.lanes}"
            self._limitations.add(LimitationKind.emulated_sub_groups, reason)
        if self.device.simulator and dispatch.local_size:
            code = self._builder(dispatch.entry).entry_code(request.constants)
            for reason in build.hidden_races(code, dispatch.global_size, dispatch.local_size):
                self._limitations.add(LimitationKind.hidden_races, f"in the emulation, {reason}")
        return build

    def _given(self, plan: Plan, dispatch: Dispatch, buffers: Sequence[OperandBuffer], number: int) -> Given:
        own = [(n, buffer) for n, buffer in enumerate(buffers) if buffer.launch in (None, number)]
        places = {name: n for n, buffer in own for name in (buffer.operand, buffer.holds) if name}
        shapes = {name: image for name in plan.tensors if (image := plan.image(name))}
        images = {name: "image2d_t" if height else "image1d_buffer_t" for name, (_, height, _) in shapes.items()}
        return Given(places, plan.scalar, images, self._entry_code(plan, dispatch))

    def launch_of(self, plan: Plan, buffers: Sequence[OperandBuffer], options: LaunchOptions) -> Launch:
        memory, launches = [buffer.memory for buffer in buffers], plan.presentation.launches
        calls: list[Call] = []
        for dispatch in plan.dispatches:
            request = self._request(plan, dispatch, options.poison_variables)
            build, size, local = self._build(dispatch, request), dispatch.global_size, dispatch.local_size
            if min(size) < 0 or min(local or [1]) < 1 or not (request.non_uniform or is_uniform(size, local)):
                raise BadLaunch("bad_grid", f"the global size is {size}, which the local size {local} does not divide")
            if options.other_groups:
                local = local or self._other_local_size(plan, dispatch)
            mapped = dispatch.arguments or [Mapped(name) for name in (*plan.tensors, *plan.scratch)]
            for number in range(launches or 1):
                numbered = [*mapped, Mapped(number, "uint")] if launches else mapped
                arguments = bind(numbered, build.parameters, self._given(plan, dispatch, buffers, number))
                calls += build.calls(request.constants, memory, arguments, size, local) if min(size) else []
        return with_poison(Launch(memory, calls, options.placement, options.timed_runs), options.undefined)

    def launch(
        self,
        plan: Plan,
        buffers: Sequence[OperandBuffer],
        options: LaunchOptions,
        timeout: float,
        meanwhile: Callable[[], object] | None,
    ) -> Outcome:
        launch = self.launch_of(plan, buffers, options)
        if not launch.calls:
            return Outcome([None] * len(buffers))
        outcome = self._backend.launch(launch, timeout, meanwhile)
        outcome.notes = read_notes(launch, outcome, self._template.source)
        outcome.reports = oclgrind.reports(outcome.log, self._template.source) if self.device.simulator else []
        del outcome.buffers[len(buffers) :]  # Those of our added parameters came last.
        return outcome
