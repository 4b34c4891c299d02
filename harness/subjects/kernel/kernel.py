"""A kernel file as a subject: one variant, with all that its header settles."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pitchspec.device.build.predefined import is_reserved
from pitchspec.device.build.program import spell
from pitchspec.device.build.template import Template
from pitchspec.device.coverage import Place
from pitchspec.device.source.code import reachable
from pitchspec.device.source.numbers import numbers_in
from pitchspec.device.source.options import parse_options
from pitchspec.device.source.preprocessor import all_branches, preprocess
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.expression import Expression
from pitchspec.harness.model.host import Host
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.model.op import Shapes
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.subject import Subject

from .arguments import miscount
from .host import KernelHost
from .plan import Dispatcher, KernelPlan


@dataclass(frozen=True, kw_only=True, eq=False)
class Kernel(Subject):
    template: Template
    options: tuple[str, ...]
    dispatcher: Dispatcher

    def plan(self, values: Values, shapes: Shapes | None = None) -> Plan:
        return KernelPlan(self, self.dispatcher, values, shapes)

    def host(self, limitations: Limitations) -> Host:
        return KernelHost(self, self.template, self.options, limitations)

    @cached_property
    def defines(self) -> dict[str, str]:
        """The defines of the header and of the options."""
        return parse_options(self.options).defines | dict(self.dispatcher.defines)

    @cached_property
    def numbers(self) -> Mapping[int, bool]:
        known = {head.partition("(")[0] for head in self.defines}
        found = all_branches(self.template.source, lambda name: name not in known, self.defines) if known else None
        return numbers_in((found or self.template.whole).code.tokens)

    @property
    def grids(self) -> Sequence[Expression]:
        return [extent for stage in self.dispatcher.stages for extent in stage.global_size]

    @property
    def has_own_macros(self) -> bool:
        return self.dispatcher.convention.has_own_macros or self.dispatcher.launches is not None

    def mistakes_in_source(self) -> Iterator[str]:
        """Counts the arguments before any build, where the source has one signature whatever its macros are."""
        given = {name: spell(value) for name, value in self.defines.items()}
        codes = self.template.whole.code, preprocess(self.template.source, given, self.template.prelude).code
        for entry, arguments, *_ in self.dispatcher.stages:
            found = [code.functions[n][0].parameters for code in codes for n in code.kernels if entry in (None, n)]
            if arguments and len(found) == 2 and len(found[0]) == len(found[1]) != len(arguments):
                yield miscount(arguments, [tokens[-1] for tokens in found[1]])

    def constants_behind(self, macros: Collection[str]) -> set[str]:
        computed = self.dispatcher.computed
        return {*macros, *(name for macro in macros if macro in computed for name in computed[macro].names)}

    def possible_lines(self, plan: Plan, varies: Callable[[str], bool]) -> Collection[Place]:
        def is_open(name: str) -> bool:
            if name in self.defines and name not in self.dispatcher.computed:
                return False
            if any(name in dispatch.defines for dispatch in plan.dispatches):
                return True
            behind = self.dispatcher.computed[name].names if name in self.dispatcher.computed else ()
            return is_reserved(name) or name.endswith("_SUPPORTED") or any(map(varies, (name, *behind)))

        if not any(directive.word.startswith("if") for directive in self.template.source.directives):
            return ()
        given = {name: spell(value) for name, value in (self.defines | plan.macros).items()}
        whole = all_branches(self.template.source, is_open, given, self.template.prelude, with_conditions=False)
        code, entries = whole.code, {stage.entry or "" for stage in self.dispatcher.stages}
        if not entries <= code.kernels or self.dispatcher.launches:
            return whole.lines
        others = code.kernels - reachable(entries, code.mentions)
        return whole.lines - (code.places - code.without(others).places)
