"""A kernel file as a subject: one variant, with all that its header settles."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pitchspec.device.backend import Backend
from pitchspec.device.code import Code
from pitchspec.device.options import parse_options
from pitchspec.device.predefined import is_reserved
from pitchspec.device.program import Template
from pitchspec.device.source import Source
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.expression import Expression
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.op import Shapes
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Executable, Subject

from .executable import KernelExecutable
from .host import Host, KernelPlan


@dataclass(frozen=True, kw_only=True, eq=False)
class Kernel(Subject):
    template: Template
    options: tuple[str, ...]
    host: Host

    def plan(self, values: Values, shapes: Shapes | None = None) -> Plan:
        return KernelPlan(self, self.host, values, shapes)

    def executable(self, backend: Backend, limitations: Limitations) -> Executable:
        return KernelExecutable(self, self.template, self.options, backend, limitations)

    @property
    def source(self) -> Source:
        return self.template.source

    @cached_property
    def defines(self) -> dict[str, str]:
        """Those of the options too."""
        return parse_options(self.options).defines | dict(self.host.defines)

    @cached_property
    def numbers(self) -> Mapping[int, bool]:
        known = {head.partition("(")[0] for head in self.defines}
        return self.template.preprocessor(lambda name: name not in known).read(self.defines)[0].numbers

    @property
    def grids(self) -> Sequence[Expression]:
        return [extent for stage in self.host.stages for extent in stage.global_size]

    @property
    def has_own_macros(self) -> bool:
        return self.host.convention.has_own_macros or self.host.launches is not None

    def constants_behind(self, macros: Collection[str]) -> set[str]:
        computed = self.host.computed
        return {*macros, *(name for macro in macros if macro in computed for name in computed[macro].names)}

    def possible_code(self, plan: Plan, varies: Callable[[str], bool]) -> Code:
        def undecided(name: str) -> bool:
            if name in self.defines and name not in self.host.computed:
                return False
            if any(name in dispatch.defines for dispatch in plan.dispatches):
                return True
            behind = self.host.computed[name].names if name in self.host.computed else ()
            return is_reserved(name) or name.endswith("_SUPPORTED") or any(map(varies, (name, *behind)))

        return self.template.preprocessor(undecided).read(self.defines | plan.macros)[0]
