"""What is asked of a build, and the calls that launch one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from pitchspec.device.backend import Device
from pitchspec.device.emulate import groups
from pitchspec.device.emulate.emulation import Emulation
from pitchspec.device.errors import CannotCheck, Unfit, Unsupported
from pitchspec.device.launch import Argument, Buffer, Call, Parameter, Program, SparseBuffer
from pitchspec.device.source.code import Code
from pitchspec.reference.elements import Array

from .tensor_macros import Constants


@dataclass(frozen=True, eq=False)
class Request:
    constants: Constants
    local_size: tuple[int, ...] | None = None
    compile_all: bool = False
    non_uniform: bool = False
    """Whether the local size does not divide the global size."""
    alternatives: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The expressions that some macros may stand for in other cases."""
    usual_lanes: int = 8
    """The width of emulated sub-groups, if the kernel asks for none."""

    @cached_property
    def switched(self) -> "Request":
        """The same request with each alternative chosen by a number, so that the cases share a build."""
        changes: Constants = {}
        for head, bodies in self.alternatives.items():
            if (body := self.constants.get(head)) in bodies and not self.compile_all:
                selector = f"PITCHSPEC_WHICH_{head.partition('(')[0]}"
                changes |= {head: _switch(selector, bodies), selector: bodies.index(body)}
        return replace(self, constants=self.constants | changes, alternatives={}) if changes else self


@cache
def _switch(selector: str, bodies: tuple[str, ...]) -> str:
    return "(" + "".join(f"{selector} == {n} ? ({body}) : " for n, body in enumerate(bodies[:-1])) + f"({bodies[-1]}))"


@dataclass(frozen=True)
class Build:
    program: Program
    entry: str
    code: Code
    """The kernel, and what it calls."""
    parameters: list[Parameter]
    """The kernel's own parameters, without those that were added."""
    sizes: Callable[[Constants], Array] | None
    """Packs the numbers that are not compiled in, if there is a parameter for them."""
    lanes: int | None
    """The width of the sub-groups, if they are emulated or the sanitizer's."""
    emulation: Emulation
    device: Device
    required_size: tuple[int, ...] | None
    """The kernel's `reqd_work_group_size`, if the runtime does not see it."""
    any_width: bool
    """Whether sub-groups are emulated though neither the kernel nor its header asks for a width."""

    def calls(
        self,
        constants: Constants,
        buffers: list[Buffer | SparseBuffer],
        arguments: Sequence[Argument],
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        offset: tuple[int, ...] = (),
    ) -> list[Call]:
        """Gives the calls that stand for one launch. The buffers of our added parameters are appended to `buffers`."""
        added: list[Argument] = []
        if self.sizes:
            added.append(len(buffers))
            buffers.append(Buffer(self.sizes(constants)))
        if not self.emulation.of_kernels:
            return [Call(self.program, self.entry, [*added, *arguments], global_size, local_size, self.lanes, offset)]
        if any(offset):
            raise Unsupported("it is launched with a global offset, which the emulation lacks")
        size = local_size or (1,) * len(global_size)
        if self.required_size not in (None, (*size, 1, 1)[:3]):
            raise CannotCheck(
                f"the local size is {size}, but the kernel's reqd_work_group_size is {self.required_size}"
            )
        if math.prod(size) > self.device.max_group:
            raise Unfit(f"a local size of {size} is past the device's limit, {self.device.max_group}")
        return [
            Call(self.program, self.entry, [*added, *part.added, *arguments], part.global_size, part.local_size)
            for part in groups.parts(self.emulation, self.lanes or 1, global_size, size, buffers)
        ]
