"""Builds one kernel for many cases. A build costs a thousand launches, so as few constants as possible go into it."""

import dataclasses
import math
import re
from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import groups
from .backend import Backend
from .code import Code
from .devices import Device
from .emulation import Emulation, emulation_of, features, uses_sub_groups
from .errors import BuildError, BuildLimit, CannotCheck, Unfit
from .jit import Constants
from .launch import Argument, Buffer, Call, Parameter, Program, SparseBuffer
from .lowering import ASSEMBLY_OPTIONS, holds_halves, lowered
from .options import parse_options
from .outline import names_in
from .predefined import Predefined
from .preprocessor import evaluated
from .program import Template, run_time_words, spell
from .quirks import build_options
from .sub_groups import Widths

_MAX_BATCH = 16


class Request(NamedTuple):
    constants: Constants
    local_size: tuple[int, ...] | None = None
    compile_all: bool = False
    poison_variables: bool = False
    """Start private and local variables as NaN or the like. For Oclgrind only."""
    non_uniform: bool = False
    """Whether the local size does not divide the global size."""


@dataclass(frozen=True)
class Build:
    program: Program
    entry: str
    parameters: list[Parameter]
    """The user's own, without those that were added."""
    compiled: frozenset[str] | None
    """The numbers that are compiled in; None for all."""
    lanes: int | None
    """The width of the sub-groups, if they are emulated."""
    emulation: Emulation
    device: Device
    required_size: tuple[int, ...] | None
    """The kernel's `reqd_work_group_size`, if the runtime does not see it."""
    any_width: bool
    """Whether sub-groups are emulated though neither the kernel nor its header asks for a width."""

    def hidden_races(self, code: Code, global_size: tuple[int, ...], local_size: tuple[int, ...]) -> Iterator[str]:
        """Why Oclgrind may miss a race in this launch."""
        items, lanes, apart = math.prod(local_size), self.lanes, self.emulation.apart
        if self.emulation.scratch == "__global":
            yield "each sub-group call and barrier orders a work-group's accesses to global memory"
        if lanes and items > lanes and not apart and "sub_group_barrier" in code.built_ins:
            yield "a sub_group_barrier orders the accesses of the whole work-group"
        if not groups.is_uniform(global_size, local_size) or (lanes and apart and items > lanes and items % lanes):
            yield "a short work-group or sub-group runs after the whole ones"

    def calls(
        self,
        constants: Constants,
        buffers: list[Buffer | SparseBuffer],
        arguments: Sequence[Argument],
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
    ) -> list[Call]:
        """What stands for one launch of the user's. The buffers of our added parameters are appended to `buffers`."""
        added: list[Argument] = []
        if self.compiled is not None:
            added.append(len(buffers))
            buffers.append(Buffer(np.array(run_time_words(constants, self.compiled) or [0], np.int32)))
        if not self.emulation.of_kernels:
            return [Call(self.program, self.entry, [*added, *arguments], global_size, local_size)]
        size = local_size or (1,) * len(global_size)
        if self.required_size not in (None, (*size, 1, 1)[:3]):
            raise Unfit(f"the local size is {size}, but the kernel's reqd_work_group_size is {self.required_size}")
        if math.prod(size) > self.device.max_group:
            raise Unfit(f"a local size of {size} is past the device's limit, {self.device.max_group}")
        return [
            Call(self.program, self.entry, [*added, *part.added, *arguments], part.global_size, part.local_size)
            for part in groups.parts(self.emulation, self.lanes or 1, self.device.simulator, global_size, size, buffers)
        ]


class Builder:
    def __init__(self, backend: Backend, template: Template, options: Sequence[str], entry: str | None) -> None:
        self._backend, self._template, self._entry = backend, template, entry
        self._options = build_options(backend.device, options)
        self._builds: dict[Hashable, Build] = {}
        self._seen: set[str] = set()
        self._widths = Widths(backend, template.lanes)
        self._preprocessor = template.preprocessor()
        self._predefined = Predefined(backend, self._options, features(backend.device))
        self._parsed = parse_options(options)
        self._reached: dict[Code, Code] = {}
        self._expanded: dict[Code, tuple[Template, Code]] = {}
        self._expands: bool | None = None
        """Whether the compiler is given the preprocessor's expansion. None leaves that to the look of the source."""
        self._can_batch = True
        self.compiled: frozenset[str] | None = frozenset()
        """The numbers known to be needed at build time; None for all. It grows as builds fail."""

    def __len__(self) -> int:
        return len(self._builds)

    def _compiled_for(self, request: Request) -> frozenset[str] | None:
        constants = request.constants
        if self.compiled is not None and not self._seen.issuperset(constants):
            self._seen.update(constants)
            self.compiled |= self._template.used(self._template.own.preprocessed, constants)
        return None if request.compile_all else self.compiled

    def key(self, request: Request) -> Hashable:
        """Requests with one key share a build."""
        compiled, constants = self._compiled_for(request), request.constants
        fixed = tuple(
            (name, value) if compiled is None or name in compiled or type(value) is str else name
            for name, value in constants.items()
        )
        return fixed, compiled is None, *self._manner(request)

    def _manner(self, request: Request) -> tuple[Hashable, ...]:
        return self._emulated_lanes(request), request.poison_variables, request.non_uniform

    def _code(self, constants: Constants, exactly: bool = False) -> Code:
        """The whole source, as this device's compiler sees it with these constants.

        `exactly` asks the compiler about every name in a condition, and not only about those that it may define.
        """
        ours: ChainMap[str, object] = ChainMap(constants, self._parsed.defines)  # type: ignore[arg-type]
        given: ChainMap[str, object] = ChainMap(*ours.maps, self._predefined.macros)  # type: ignore[arg-type]
        while True:
            code, asked = self._preprocessor.read(given)
            if not self._predefined.learn(asked, ours if exactly else None):
                return code

    def entry_code(self, constants: Constants) -> Code:
        """The kernel that is checked, and what it calls."""
        code = self._code(constants)
        if code not in self._reached:
            self._reached[code] = code.reached_from(self._entry)
        return self._reached[code]

    def _emulated_lanes(self, request: Request) -> int | None:
        code = self.entry_code(request.constants)
        if not uses_sub_groups(code):
            return None
        if request.local_size is None:
            raise CannotCheck("a kernel that uses sub-groups needs a local_size")
        required = self._attribute("intel_reqd_sub_group_size", request.constants)
        if required is not None and not self._template.lanes and (len(required) != 1 or required[0] < 1):
            raise CannotCheck("its intel_reqd_sub_group_size cannot be worked out; say it with `sub_group_size`")
        return self._widths.emulated(code, required[0] if required else None, request.local_size)

    def _attribute(self, name: str, constants: Constants) -> tuple[int, ...] | None:
        """Its arguments, or none of them if they are beyond the preprocessor."""
        tokens = self.entry_code(constants).attribute(name)
        return None if tokens is None else evaluated(" ".join(str(constants.get(token, token)) for token in tokens))

    def get(self, request: Request) -> Build:
        while (key := self.key(request)) not in self._builds:
            try:
                self._build([request])
            except BuildLimit:
                raise
            except BuildError as error:
                if self._compiled_for(request) is None:
                    self._build_otherwise(request, error)
                    continue
                before = self._expands
                self.get(request._replace(compile_all=True))  # If this fails too, its log is the clearer one.
                if self.key(request) == key and self._expands == before:
                    self._compile_more(str(error), request.constants)
        return self._builds[key]

    def _build_otherwise(self, request: Request, error: BuildError) -> None:
        """With emulated sub-groups, or from the other form of the source. If that fails too, `error` is raised."""
        code = self._code(request.constants)
        if uses_sub_groups(self.entry_code(request.constants)) and not self._emulated_lanes(request):
            self._widths.distrusted = True
            return
        if self._expands is None and not code.unread:
            self._expands = not self._wants_expansion(request)
            with suppress(CannotCheck):
                return self._build([request])
            self._expands = None
            if code.kernels:
                self._pick(set(code.kernels))
        raise error

    def _wants_expansion(self, request: Request) -> bool:
        """Other kernels may not build, and would take time if they did. What a macro makes is hidden from edits."""
        code = self._code(request.constants)
        if self._expands is not None or code.unread:
            return bool(self._expands) and not code.unread
        return len(code.kernels) > 1 or not code.kernels <= self._template.own.kernels

    def _source(self, request: Request) -> tuple[Template, Code]:
        """What the compiler is given, and its code."""
        code = self._code(request.constants)
        poisons_arrays = request.poison_variables and code.uses_local_memory and not code.unread
        if not (self._wants_expansion(request) or poisons_arrays):
            return self._template, code
        compiled = self._compiled_for(request)
        spelled = {name: spell(v) for name, v in request.constants.items() if compiled is None or name in compiled}
        code = self._code(request.constants | spelled, exactly=True)
        if code not in self._expanded:
            entry = self._pick(set(code.kernels)) if len(code.kernels) > 1 else None
            source = self._template.source.rewritten(code.expansion_for(entry) if entry else code.expansion)
            self._expanded[code] = (
                dataclasses.replace(self._template, source=source),
                code.reached_from(entry) if entry else code,
            )
        return self._expanded[code]

    def _compile_more(self, log: str, constants: Constants) -> None:
        """Compile in the numbers on the lines that the log complains of, or all if there are no new ones."""
        source = self._template.source
        errors = [line for line in log.splitlines() if "error" in line]
        lines = [
            source.line(name, int(number))
            for name in source.lines
            for error in errors
            for number in re.findall(rf"{re.escape(name)}:(\d+):", error)
        ]
        blamed = self._template.used(names_in(" ".join(lines)), constants)
        new = {name for name in blamed if not isinstance(constants[name], str)} - (self.compiled or set())
        self.compiled = (self.compiled or frozenset()) | new if new else None

    def prepare(self, requests: Sequence[Request]) -> None:
        """Build ahead, many to a program, which costs a third as much as one by one."""
        if requests:
            self.get(requests[0])
        batches: dict[Hashable, dict[Hashable, Request]] = {}
        for request in requests:
            if (key := self.key(request)) not in self._builds:
                batches.setdefault(
                    (request.compile_all, self._source(request)[0].source.text, *self._manner(request)), {}
                )[key] = request
        for batch in batches.values():
            waiting = list(batch.values())
            while self._can_batch and len(waiting) > 1:
                try:
                    self._build(waiting[:_MAX_BATCH])
                except BuildError:
                    self._can_batch = False  # The copies clash, or one needs more constants; `get` will tell.
                del waiting[:_MAX_BATCH]

    def _build(self, requests: Sequence[Request]) -> None:
        first, device = requests[0], self._backend.device
        lanes, (template, _) = self._emulated_lanes(first), self._source(first)
        if not template.own.kernels:  # There is nowhere to add a parameter.
            self.compiled = None
        compiled = self._compiled_for(first)
        code = Code.joined([self._source(request)[1] for request in requests])
        emulation = emulation_of(
            code,
            device,
            self._parsed,
            lanes is not None,
            first.non_uniform and not (uses_sub_groups(code) and not lanes),
        )
        text = template.text([request.constants for request in requests], compiled, emulation, first.poison_variables)
        # What the compiler includes by itself may change unseen, so such a binary is not kept.
        program = Program(text, self._options, cached=not code.unread)
        if device.simulator:
            program = self._for_simulator(program, emulation, first.poison_variables)
        signatures = self._backend.build(program)
        added = (compiled is not None) + len(emulation.of_kernels)
        for number, request in enumerate(requests):
            suffix = f"_v{number}" if template.own.kernels else ""
            entry = self._pick({name.removesuffix(suffix) for name in signatures if name.endswith(suffix)}) + suffix
            required = self._attribute("reqd_work_group_size", request.constants) if emulation.of_kernels else None
            asks = self._template.lanes or self._attribute("intel_reqd_sub_group_size", request.constants)
            self._builds[self.key(request)] = Build(
                program=program,
                entry=entry,
                parameters=signatures[entry][added:],
                compiled=compiled,
                lanes=lanes,
                emulation=emulation,
                device=device,
                required_size=required or None,
                any_width=bool(lanes and not asks),
            )

    def _for_simulator(self, program: Program, emulation: Emulation, poison_variables: bool) -> Program:
        # Optimised code makes Oclgrind abort, or report races that are not there.
        options = [*program.options, "-cl-opt-disable"]
        if poison_variables:
            options.append("-ftrivial-auto-var-init=pattern")
        program = dataclasses.replace(program, options=tuple(options))
        if emulation.half and holds_halves(assembly := self._backend.assembly(program)):
            return Program(lowered(assembly), ASSEMBLY_OPTIONS)
        return program

    def _pick(self, kernels: set[str]) -> str:
        if self._entry in kernels or (self._entry is None and len(kernels) == 1):
            return self._entry or kernels.pop()
        if not kernels:
            raise CannotCheck("the source defines no kernel")
        wanted = f"there is no kernel {self._entry!r}" if self._entry else "say which to check with `entry`"
        raise CannotCheck(f"the source defines {', '.join(sorted(kernels))}; {wanted}")
