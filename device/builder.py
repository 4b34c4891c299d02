"""Builds one kernel for many cases. A build costs a thousand launches, so as few constants as possible go into it."""

import math
import re
from collections import ChainMap
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import sub_groups
from .backend import Backend
from .code import Code
from .errors import BuildError, BuildLimit, CannotCheck
from .jit import Constants
from .launch import Argument, Buffer, Call, Local, Parameter, Program, SparseBuffer
from .options import parse_options
from .outline import names_in
from .predefined import Predefined
from .program import Template, run_time_words, uses_sub_groups

_MAX_BATCH = 16
_BYTES_PER_LANE = 64
_USUAL_LANES = 8


class Request(NamedTuple):
    constants: Constants
    local_size: tuple[int, ...] | None = None
    compile_all: bool = False
    poison_variables: bool = False
    """Start private and local variables as NaN or the like. For Oclgrind only."""


@dataclass(frozen=True)
class Build:
    program: Program
    entry: str
    parameters: list[Parameter]
    """The user's own, without those that were added."""
    compiled: frozenset[str] | None
    """The numbers that are compiled in; None for all."""
    lanes: str | None
    """The width of the sub-groups, if they are emulated."""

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
        if self.lanes:
            added.append(Local(_BYTES_PER_LANE * math.prod(local_size or ())))
        return [Call(self.program, self.entry, [*added, *arguments], global_size, local_size)]


class Builder:
    def __init__(self, backend: Backend, template: Template, options: Sequence[str], entry: str | None) -> None:
        self._backend, self._template, self._options, self._entry = backend, template, tuple(options), entry
        self._builds: dict[Hashable, Build] = {}
        self._seen: set[str] = set()
        self._native: dict[Hashable, bool] = {}
        self._preprocessor, self._predefined = template.preprocessor(), Predefined(backend, options)
        self._defines = parse_options(options).defines
        self._reached: dict[Code, Code] = {}
        self._can_batch = bool(template.own.kernels)
        self.compiled: frozenset[str] | None = frozenset() if template.own.kernels else None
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
        return fixed, compiled is None, self._emulated_lanes(request), request.poison_variables

    def _code(self, constants: Constants) -> Code:
        """The whole source, as this device's compiler sees it with these constants."""
        given: ChainMap[str, object] = ChainMap(constants, self._defines, self._predefined.macros)  # type: ignore[arg-type]
        while True:
            code, asked = self._preprocessor.read(given)
            if not self._predefined.learn(asked):
                return code

    def entry_code(self, constants: Constants) -> Code:
        """The kernel that is checked, and what it calls."""
        code = self._code(constants)
        if code not in self._reached:
            self._reached[code] = code.reached_from(self._entry)
        return self._reached[code]

    def _emulated_lanes(self, request: Request) -> str | None:
        if not uses_sub_groups(self._code(request.constants)):
            return None
        if request.local_size is None and uses_sub_groups(self.entry_code(request.constants)):
            raise CannotCheck("a kernel that uses sub-groups needs a local_size")
        required, size = self._required_lanes(request.constants), request.local_size
        if (required, size) not in self._native:
            # Without a required width the device would choose one of its own.
            probed = required.isdecimal() and size and sub_groups.behave(self._backend, int(required), size)
            self._native[required, size] = bool(probed)
        return None if self._native[required, size] else str(self._template.lanes or required or _USUAL_LANES)

    def _required_lanes(self, constants: Constants) -> str:
        """The width that the kernel's attribute asks for: a number if it plainly is one, and else C."""
        tokens = self.entry_code(constants).attribute("intel_reqd_sub_group_size") or ()
        text = " ".join(str(constants.get(token, token)) for token in tokens)
        number = re.fullmatch(r"[( ]*(\d+)[uU]?[ )]*", text)
        return number[1] if number else text

    def get(self, request: Request) -> Build:
        while (key := self.key(request)) not in self._builds:
            try:
                self._build([request])
            except BuildLimit:
                raise
            except BuildError as error:
                if self._compiled_for(request) is None and not self._retry_emulated(request):
                    raise
                if self._compiled_for(request) is not None:
                    self.get(request._replace(compile_all=True))  # If this fails too, its log is the clearer one.
                    if self.key(request) == key:
                        self._compile_more(str(error), request.constants)
        return self._builds[key]

    def _retry_emulated(self, request: Request) -> bool:
        """A device may pass the probe and still lack a function that the kernel calls."""
        if not uses_sub_groups(self._code(request.constants)) or self._emulated_lanes(request):
            return False
        self._native[self._required_lanes(request.constants), request.local_size] = False
        return True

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
                batches.setdefault((request.compile_all, self._emulated_lanes(request)), {})[key] = request
        for batch in batches.values():
            waiting = list(batch.values())
            while self._can_batch and len(waiting) > 1:
                try:
                    self._build(waiting[:_MAX_BATCH])
                except BuildError:
                    self._can_batch = False  # The copies clash, or one needs more constants; `get` will tell.
                del waiting[:_MAX_BATCH]

    def _build(self, requests: Sequence[Request]) -> None:
        first = requests[0]
        compiled, lanes = self._compiled_for(first), self._emulated_lanes(first)
        text = self._template.text([request.constants for request in requests], compiled, lanes, first.poison_variables)
        # Optimised code makes Oclgrind abort, or report races that are not there.
        simulated = ["-cl-opt-disable"] if self._backend.device.simulator else []
        if first.poison_variables:
            simulated.append("-ftrivial-auto-var-init=pattern")
        # What the compiler includes by itself may change unseen, so such a binary is not kept.
        complete = not any(self._code(request.constants).unread for request in requests)
        program = Program(text, (*self._options, *simulated), cached=complete)
        signatures = self._backend.build(program)
        added = len(self._template.added_parameters(compiled is not None, lanes is not None))
        for number, request in enumerate(requests):
            suffix = f"_v{number}" if self._template.own.kernels else ""
            entry = self._pick({name.removesuffix(suffix) for name in signatures if name.endswith(suffix)}) + suffix
            self._builds[self.key(request)] = Build(program, entry, signatures[entry][added:], compiled, lanes)

    def _pick(self, kernels: set[str]) -> str:
        if self._entry in kernels or (self._entry is None and len(kernels) == 1):
            return self._entry or kernels.pop()
        if not kernels:
            raise CannotCheck("the source defines no kernel")
        wanted = f"there is no kernel {self._entry!r}" if self._entry else "say which to check with `entry`"
        raise CannotCheck(f"the source defines {', '.join(sorted(kernels))}; {wanted}")
