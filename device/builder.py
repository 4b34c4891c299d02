"""Builds one kernel for many cases. A build costs a thousand launches, so as few constants as possible go into it."""

import dataclasses
import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache

from .backend import Backend
from .build import Build, Request
from .code import Code
from .emulation import emulation_of, not_emulated, uses_sub_groups
from .errors import BuildError, BuildLimit, CannotCheck
from .jit import Constants
from .launch import Program
from .options import parse_options
from .outline import names_in
from .program import Template, sizes_packer
from .quirks import build_options
from .reader import Reader
from .sub_groups import Widths

_MAX_BATCH = 16
MOST_IN_FLIGHT = 256
"""What is worked out for so many requests is kept, since each is asked about several times."""


@lru_cache(64)
def _compiled_in(names: tuple[str, ...], types: tuple[type, ...], compiled: frozenset[str] | None) -> list[str]:
    return [
        name for name, kind in zip(names, types, strict=True) if compiled is None or name in compiled or kind is str
    ]


class Builder:
    def __init__(self, backend: Backend, template: Template, options: Sequence[str], entry: str | None) -> None:
        self._backend, self._template = backend, template
        self._options = build_options(backend.device, options)
        self._builds: dict[Hashable, Build] = {}
        self._begun: dict[Hashable, Callable[[], None]] = {}
        self._seen: set[str] = set()
        self._widths = Widths(backend, template.lanes)
        self._reader, self._parsed = Reader(backend, template, self._options, entry), parse_options(options)
        self._expands: bool | None = None
        """Whether the compiler is given the preprocessor's expansion. None leaves that to the look of the source."""
        self._can_batch = self._can_switch = True
        self._numbers: dict[Hashable, int] = {}
        self._number = lru_cache(MOST_IN_FLIGHT)(self._number_of)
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

    def as_built(self, request: Request) -> Request:
        """Its constants are those that the build's calls take."""
        return request.switched if self._can_switch else request

    def key(self, request: Request) -> Hashable:
        """Requests with one key share a build."""
        return self._number(self.as_built(request), self.compiled, self._widths.distrusted)

    def _number_of(self, request: Request, *_state: Hashable) -> int:
        compiled, constants = self._compiled_for(request), request.constants
        form = tuple(constants), tuple(map(type, constants.values()))
        fixed = form, *map(constants.__getitem__, _compiled_in(*form, compiled))
        # An expansion has its conditions decided, and the emulation takes the attribute away, so neither would
        # fail to build for want of a constant.
        decided = self._reader.code(constants), self._reader.attribute("reqd_work_group_size", constants)
        return self._numbers.setdefault((fixed, compiled is None, *decided, *self._manner(request)), len(self._numbers))

    def _manner(self, request: Request) -> tuple[Hashable, ...]:
        return self._emulated_lanes(request), request.non_uniform

    def entry_code(self, constants: Constants) -> Code:
        return self._reader.entry_code(constants)

    def _emulated_lanes(self, request: Request) -> int | None:
        code = self.entry_code(request.constants)
        if not uses_sub_groups(code):
            return None
        if request.local_size is None:
            raise CannotCheck("a kernel that uses sub-groups needs a local_size")
        required = self._reader.attribute("intel_reqd_sub_group_size", request.constants)
        if required is not None and not self._template.lanes and (len(required) != 1 or required[0] < 1):
            raise CannotCheck("its intel_reqd_sub_group_size cannot be worked out; say it with `sub_group_size`")
        if self._backend.device.sanitizer:
            return self._template.lanes or (required[0] if required else request.usual_lanes)
        return self._widths.emulated(code, required[0] if required else None, request.usual_lanes, request.local_size)

    def get(self, request: Request) -> Build:
        if self.as_built(request) is not request:
            try:
                return self.get(request.switched)
            except BuildError:  # Another case's expression may not suit the kernel's types.
                self._can_switch = False
        while (key := self.key(request)) not in self._builds:
            if key in self._begun:
                self._finish(self._begun[key])
                continue
            try:
                self._begin([request])()
            except BuildLimit:
                raise
            except BuildError as error:
                if self._compiled_for(request) is None:
                    self._build_otherwise(request, error)
                    continue
                before = self._expands
                self.get(
                    dataclasses.replace(request, compile_all=True)
                )  # If this fails too, its log is the clearer one.
                if self.key(request) == key and self._expands == before:
                    self._compile_more(str(error), request.constants)
        return self._builds[key]

    def _build_otherwise(self, request: Request, error: BuildError) -> None:
        """With emulated sub-groups, or from the other form of the source. If that fails too, `error` is raised."""
        code = self._reader.code(request.constants)
        own = self.entry_code(request.constants)
        if uses_sub_groups(own) and not self._emulated_lanes(request) and not not_emulated(own):
            self._widths.distrusted = True
            return
        if self._expands is None and not code.unread:
            self._expands = not self._wants_expansion(request)
            with suppress(CannotCheck):
                return self._begin([request])()
            self._expands = None
            if code.kernels:
                self._reader.pick(code.kernels)
        raise error

    def _wants_expansion(self, request: Request) -> bool:
        """Other kernels may not build, and would take time if they did. What a macro makes is hidden from edits."""
        code = self._reader.code(request.constants)
        if self._expands is not None or code.unread:
            return bool(self._expands) and not code.unread
        return self._template.loose_vectors or len(code.kernels) > 1 or not code.kernels <= self._template.own.kernels

    def _source(self, request: Request) -> tuple[Template, Code]:
        """What the compiler is given, and its code."""
        if self._wants_expansion(request):
            return self._reader.expanded(request.constants, self._compiled_for(request))
        return self._template, self._reader.code(request.constants)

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
        """Begin their builds, many to a program, which costs a third as much as one by one."""
        if not self._builds and requests[1:]:
            self.get(requests[0])  # It shows which constants are needed.
        batches: dict[Hashable, dict[Hashable, Request]] = {}
        for request in map(self.as_built, requests):
            if (key := self.key(request)) not in self._builds and key not in self._begun:
                text = self._source(request)[0].source.text
                batches.setdefault((request.compile_all, text, *self._manner(request)), {})[key] = request
        size = _MAX_BATCH if self._can_batch else 1
        for batch in batches.values():
            keys = list(batch)
            for some in (keys[start : start + size] for start in range(0, len(keys), size)):
                self._begun |= dict.fromkeys(some, self._begin([batch[key] for key in some]))

    def _finish(self, finish: Callable[[], None]) -> None:
        """If it fails, the copies clash or one needs more constants, and a build of its own will tell."""
        before = len(self._begun)
        self._begun = {key: other for key, other in self._begun.items() if other is not finish}
        try:
            finish()
        except BuildError:
            self._can_batch &= before - len(self._begun) == 1

    def _begin(self, requests: Sequence[Request]) -> Callable[[], None]:
        """Gives what waits for the build, and records it."""
        first, device = requests[0], self._backend.device
        lanes, (template, _) = self._emulated_lanes(first), self._source(first)
        if not template.own.kernels:  # There is nowhere to add a parameter.
            self.compiled = None
        compiled = self._compiled_for(first)
        code = Code.joined([self._source(request)[1] for request in requests])
        # A device's own sub-groups need its own work-groups.
        non_uniform = first.non_uniform and not (uses_sub_groups(code) and not lanes)
        emulation = emulation_of(code, device, self._parsed, lanes is not None, non_uniform)
        text = template.text([request.constants for request in requests], compiled, emulation)
        # What the compiler includes by itself may change unseen, so such a binary is not kept.
        program = Program(text, self._options, cached=not code.unread)
        self._backend.build_ahead(program)
        keys, added = list(map(self.key, requests)), (compiled is not None) + len(emulation.of_kernels)

        def finish() -> None:
            signatures = self._backend.build(program)
            for number, (key, request) in enumerate(zip(keys, requests, strict=True)):
                suffix, attribute = f"_v{number}" if template.own.kernels else "", self._reader.attribute
                entry = self._reader.pick({name.removesuffix(suffix) for name in signatures if name.endswith(suffix)})
                required = attribute("reqd_work_group_size", request.constants) if emulation.of_kernels else None
                asks = self._template.lanes or attribute("intel_reqd_sub_group_size", request.constants)
                self._builds[key] = Build(
                    program=program,
                    entry=entry + suffix,
                    parameters=signatures[entry + suffix][added:],
                    sizes=None if compiled is None else sizes_packer(request.constants, compiled),
                    lanes=lanes,
                    emulation=emulation,
                    device=device,
                    required_size=required or None,
                    any_width=bool(lanes and not asks),
                )

        return finish
