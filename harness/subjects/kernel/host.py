"""The host of a kernel file: it turns a plan's dispatches into launches."""

from collections.abc import Sequence
from functools import lru_cache, partial

from pitchspec.device.backend import Device
from pitchspec.device.build.builder import MOST_IN_FLIGHT
from pitchspec.device.build.request import Build
from pitchspec.device.build.template import Template
from pitchspec.device.build.tensor_macros import C_TYPES
from pitchspec.device.errors import Unsupported
from pitchspec.device.launch import Argument, Outcome
from pitchspec.device.runtimes.quirks import may_relax_math
from pitchspec.device.source.options import parse_options
from pitchspec.harness.model.buffer import OperandBuffer
from pitchspec.harness.model.contract import Contract
from pitchspec.harness.model.dispatch import Binding, Dispatch
from pitchspec.harness.model.host import Binder, Conversation, Host, KernelLaunch, Submission
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.reference.ops.bounds import Arithmetic

from .arguments import Given, bind


class KernelHost(Host):
    def __init__(
        self, contract: Contract, template: Template, options: tuple[str, ...], limitations: Limitations
    ) -> None:
        self._contract, self._template, self._options, self._limitations = contract, template, options, limitations
        self._planned = lru_cache(MOST_IN_FLIGHT)(self._launches_of)

    def arithmetic(self, device: Device) -> Arithmetic:
        contract, options, limit = self._contract, parse_options(self._options), self._limitations.add
        if (contract.images or any(layout.image for layout in contract.layouts.values())) and not device.images:
            raise Unsupported("the device has no images")
        if flushes := options.flushes or not device.denormals:
            cause = "the options allow it" if options.flushes else f"{device.runtime} does so"
            limit(LimitationKind.flushed_subnormals, f"subnormal numbers may be taken as zero, as {cause}")
        relaxed = options.relaxed and may_relax_math(device)
        arithmetic = contract.arithmetic(flushes or contract.accumulator == "f16", relaxed, options.finite_only)
        if arithmetic.relaxed:
            limit(LimitationKind.relaxed_math, "built-in functions may be rough, as the options allow it")
        return arithmetic

    def planned(self, plan: Plan) -> list[KernelLaunch]:
        return self._planned(plan)

    def _launches_of(self, plan: Plan) -> list[KernelLaunch]:
        return [
            KernelLaunch(
                self._template,
                self._options,
                each.entry,
                {**plan.macros, **each.defines},
                each.global_size,
                each.local_size,
                alternatives=plan.presentation.alternatives,
            )
            for each in plan.dispatches
        ]

    def run(self, plan: Plan, buffers: Sequence[OperandBuffer], guarded: bool) -> Conversation:
        """A kernel is given what lies between the guard bands, so they are never in its reach."""
        launches: list[tuple[KernelLaunch, Binder]] = [
            (launch, partial(_arguments, plan, dispatch, buffers, number))
            for launch, dispatch in zip(self.planned(plan), plan.dispatches, strict=True)
            for number in range(plan.presentation.launches or 1)
        ]
        if not launches:
            return Outcome([None] * len(buffers))
        return (yield Submission([buffer.memory for buffer in buffers], launches))

    def mismatches(self, plan: Plan, builds: Sequence[Build]) -> list[str]:
        """A kernel may well take bytes or words."""
        found = []
        for build in (build for build, dispatch in zip(builds, plan.dispatches, strict=True) if not dispatch.arguments):
            for (name, tensor), parameter in zip(plan.tensors.items(), build.parameters, strict=False):
                element = parameter.type.rstrip("*0123456789")
                if element in C_TYPES.values() and element != C_TYPES.get(tensor.dtype, element):
                    declared = f"{parameter.type} {parameter.name}"
                    found.append(f"the parameter `{declared}` is given {name}, which holds {tensor.dtype}")
        return found


def _arguments(
    plan: Plan, dispatch: Dispatch, buffers: Sequence[OperandBuffer], number: int, build: Build
) -> list[Argument]:
    """Gives the arguments of the launch of this number, which an op may ask to have as a last one."""
    own = [(n, buffer) for n, buffer in enumerate(buffers) if buffer.launch in (None, number)]
    places = {name: n for n, buffer in own for name in (buffer.operand, buffer.holds) if name}
    shapes = {name: image for name in plan.tensors if (image := plan.image(name))}
    images = {name: "image2d_t" if height else "image1d_buffer_t" for name, (_, height, _) in shapes.items()}
    bindings = [*(dispatch.arguments or map(Binding, (*plan.tensors, *plan.scratch)))]
    bindings += [Binding(number, "uint")] if plan.presentation.launches else []
    return bind(bindings, build.parameters, Given(places, plan.scalar, images, build.program.text))
