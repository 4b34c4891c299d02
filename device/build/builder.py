"""Builds one kernel for many cases. A build costs a thousand launches, so as few constants as possible go into it."""

import copy
import dataclasses
import re
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pitchspec.device.backend import Backend
from pitchspec.device.emulate.emulation import emulation_of, lacked_extension, not_emulated, uses_sub_groups
from pitchspec.device.emulate.native_sub_groups import Widths
from pitchspec.device.errors import BuildError, BuildLimit, CannotCheck, Unsupported
from pitchspec.device.launch import Program
from pitchspec.device.runtimes.quirks import build_options
from pitchspec.device.source.code import Code
from pitchspec.device.source.files import placed_lines
from pitchspec.device.source.options import parse_options
from pitchspec.device.source.preprocessor import evaluated
from pitchspec.device.source.tokens import names_in

from .program import program_text, sizes_packer, spell
from .reader import Reader, fixed_part
from .request import Build, Request
from .template import Template
from .tensor_macros import Constants

_MAX_BATCH = 16
_NEEDS_2_0 = re.compile(r"work_group_(reduce|scan|broadcast|all|any)\w*")
MOST_IN_FLIGHT = 256
"""The number of requests whose workings are kept, since each is asked about several times."""


class _Variant(NamedTuple):
    """All that a build depends on."""

    code: Code
    numbers: tuple[tuple[str, object], ...]
    """Each number that the code names, with its value if that is compiled in, and otherwise its type."""
    compile_all: bool
    lanes: int | None
    non_uniform: bool


class Builder:
    def __init__(
        self, backend: Backend, template: Template, options: Sequence[str], entry: str | None, quick: bool = False
    ) -> None:
        """A `quick` build unrolls no loop of emulated sub-groups, over whose many barriers PoCL can take a minute."""
        self._backend, self._template, self._entry, self._quick = backend, template, entry, quick
        parsed = parse_options(options)
        self._options = build_options(backend.device, parsed.flags)
        self.reader = Reader(backend, template, parsed.defines, self._options)
        self._builds: dict[_Variant, Build] = {}
        self._begun: dict[_Variant, Callable[[], None]] = {}
        self._failures: dict[_Variant, CannotCheck] = {}
        self._widths = Widths(backend, template.lanes)
        self._can_batch = self._can_switch = True
        self._remembered = lru_cache(MOST_IN_FLIGHT)(self._variant_of)
        self.compiled: frozenset[str] | None = frozenset()
        """The numbers known to be needed at build time; None for all. It grows as builds fail."""

    def __len__(self) -> int:
        return len(self._builds)

    def as_built(self, request: Request) -> Request:
        """Gives the request whose constants the build's calls take."""
        return request.switched if self._can_switch else request

    def key(self, request: Request) -> Hashable:
        """Gives a key, with no reading of the source, that requests have in common only if they share a program."""
        request = self.as_built(request)
        return fixed_part(request.constants, None if request.compile_all else self.compiled), request.non_uniform

    def _variant(self, request: Request) -> _Variant:
        return self._remembered(self.as_built(request), self.compiled, self._widths.distrusted)

    def _variant_of(self, request: Request, *_state: Hashable) -> _Variant:
        constants, code = request.constants, self.reader.code(request.constants)
        if len(code.kernels) > 1:  # The others may not build, and would take time if they did.
            code = code.reached_from(self._pick(code.kernels))
        names, outside_bodies = _named_in(code)
        if self.compiled is not None:
            needed = self.reader.needed | (outside_bodies & constants.keys())
            self.compiled = self.compiled | needed if code.kernels else None
        compiled = None if request.compile_all else self.compiled
        numbers = tuple(
            (name, spell(constants[name]) if compiled is None or name in compiled else type(constants[name]))
            for name in names
            if not isinstance(constants.get(name, ""), str)
        )
        return _Variant(code, numbers, compiled is None, self._lanes(code, request), request.non_uniform)

    def _lanes(self, code: Code, request: Request) -> int | None:
        """Gives the width of the sub-groups, unless there are none or the device's own serve."""
        if not uses_sub_groups(code := code.reached_from(self._entry)):
            return None
        if request.local_size is None:
            raise CannotCheck("a kernel that uses sub-groups needs a local_size")
        required = _attribute(code, "intel_reqd_sub_group_size", request.constants)
        if required is not None and not self._template.lanes and (len(required) != 1 or required[0] < 1):
            raise CannotCheck("its intel_reqd_sub_group_size cannot be worked out; say it with `sub_group_size`")
        if self._backend.device.sanitizer:
            return self._template.lanes or (required[0] if required else request.usual_lanes)
        return self._widths.emulated(code, required[0] if required else None, request.usual_lanes, request.local_size)

    def get(self, request: Request) -> Build:
        """Waits for the build. Raises `BuildError`, or `Unsupported` if the device lacks what the kernel uses."""
        if self.as_built(request) is not request:
            try:
                return self.get(request.switched)
            except BuildError:  # Another case's expression may not suit the kernel's types.
                self._can_switch = False
        while (variant := self._variant(request)) not in self._builds:
            if variant in self._failures:
                raise copy.copy(self._failures[variant])
            if variant in self._begun:
                self._finish(self._begun[variant])
                continue
            try:
                self._begin({variant: request})()
            except BuildLimit:
                raise
            except BuildError as error:
                try:
                    self._recover(variant, request, error)
                except CannotCheck as failure:
                    self._failures[variant] = failure
        return self._builds[variant]

    def _recover(self, variant: _Variant, request: Request, error: BuildError) -> None:
        """Changes the way in which the request is built, or raises an error if no other way is left."""
        own = variant.code.reached_from(self._entry)
        if not variant.compile_all:
            self.get(dataclasses.replace(request, compile_all=True))  # If this fails too, its log is the clearer one.
            if self._variant(request) == variant:
                self._compile_more(variant, str(error))
        elif uses_sub_groups(own) and not variant.lanes and not not_emulated(own):
            self._widths.distrusted = True
        elif extension := lacked_extension(own, self._backend.device):
            raise Unsupported(f"it computes in a type that needs {extension}, which the device lacks\n{error}")
        elif any(map(_NEEDS_2_0.fullmatch, own.built_ins)) and parse_options(self._options).version.startswith("1."):
            raise BuildError(f"{error}\nwork-group functions need OpenCL C 2.0: add `options: -cl-std=CL2.0`")
        else:
            raise error

    def _compile_more(self, variant: _Variant, log: str) -> None:
        """Compile in the numbers on the lines that the log names, or all if there are no new ones."""
        errors = "\n".join(line for line in log.splitlines() if "error" in line)
        lines = (line for place, line in placed_lines(variant.code.text) if place and "{}:{}:".format(*place) in errors)
        new = dict(variant.numbers).keys() & set(names_in(" ".join(lines))) - (self.compiled or set())
        self.compiled = (self.compiled or frozenset()) | new if new else None

    def prepare(self, requests: Sequence[Request]) -> None:
        """Begin their builds, many to a program, which costs a third as much as one by one."""
        if not self._builds and requests[1:]:
            self.get(requests[0])  # It shows which constants are needed.
        batches: dict[Hashable, dict[_Variant, Request]] = {}
        for request in map(self.as_built, requests):
            if (variant := self._variant(request)) not in self._builds and variant not in self._begun:
                batches.setdefault(variant[2:], {})[variant] = request
        size = _MAX_BATCH if self._can_batch else 1
        for batch in (list(batch.items()) for batch in batches.values()):
            for some in (dict(batch[start : start + size]) for start in range(0, len(batch), size)):
                self._begun |= dict.fromkeys(some, self._begin(some))

    def _finish(self, finish: Callable[[], None]) -> None:
        """Waits for a batch. If it fails, its copies clash or one needs more constants, as a build alone will tell."""
        before = len(self._begun)
        self._begun = {key: other for key, other in self._begun.items() if other is not finish}
        try:
            finish()
        except BuildError:
            self._can_batch &= before - len(self._begun) == 1

    def _begin(self, batch: dict[_Variant, Request]) -> Callable[[], None]:
        """Gives the function that waits for the build, and records it."""
        first, device = next(iter(batch)), self._backend.device
        compiled = None if first.compile_all else {n for each in batch for n, v in each.numbers if isinstance(v, str)}
        copies = [(each.code, {n: request.constants[n] for n, _ in each.numbers}) for each, request in batch.items()]
        distinct = list(dict.fromkeys(code for code, _ in copies))
        joined = Code("".join(code.text for code in distinct)) if distinct[1:] else first.code
        # A device's own sub-groups need its own work-groups.
        non_uniform = first.non_uniform and not (uses_sub_groups(joined) and not first.lanes)
        emulation = emulation_of(joined, device, first.lanes is not None, non_uniform)
        loose = self._template.loose_vectors and not device.sanitizer
        unrolls = not (self._quick and emulation.exchanges)
        program = Program(program_text(copies, compiled, emulation, loose, unrolls), self._options)
        self._backend.build_ahead(program)
        added = (compiled is not None) + len(emulation.of_kernels)

        def finish() -> None:
            signatures = self._backend.build(program)
            for number, (variant, (code, numbers)) in enumerate(zip(batch, copies, strict=True)):
                suffix = f"_v{number}" if code.kernels else ""
                entry = self._pick({name.removesuffix(suffix) for name in signatures if name.endswith(suffix)})
                own = code.reached_from(entry)
                required = _attribute(own, "reqd_work_group_size", numbers) if emulation.of_kernels else None
                asks = self._template.lanes or own.attribute("intel_reqd_sub_group_size")
                self._builds[variant] = Build(
                    program=program,
                    entry=entry + suffix,
                    code=own,
                    parameters=signatures[entry + suffix][added:],
                    sizes=None if compiled is None else sizes_packer(numbers, compiled),
                    lanes=variant.lanes,
                    emulation=emulation,
                    device=device,
                    required_size=required or None,
                    any_width=bool(variant.lanes and not asks),
                )

        return finish

    def _pick(self, kernels: Collection[str]) -> str:
        if self._entry in kernels or (self._entry is None and len(kernels) == 1):
            return self._entry or next(iter(kernels))
        if not kernels:
            raise CannotCheck("the source defines no kernel")
        wanted = f"there is no kernel {self._entry!r}" if self._entry else "say which to check with `entry`"
        raise CannotCheck(f"the source defines {', '.join(sorted(kernels))}; {wanted}")


@lru_cache(64)
def _named_in(code: Code) -> tuple[list[str], set[str]]:
    """Gives all the names in the code, and the tokens that stand where no parameter can reach."""
    bodies = [each.body for each in code.declarations if not each.is_definition]
    return sorted(code.names), set().union(*bodies, *(each.head for each in code.declarations))


def _attribute(code: Code, name: str, constants: Constants) -> tuple[int, ...] | None:
    """Gives the arguments of a kernel's attribute, or none of them if they are no constants."""
    tokens = code.attribute(name)
    return None if tokens is None else evaluated(" ".join(spell(constants.get(token, token)) for token in tokens))
