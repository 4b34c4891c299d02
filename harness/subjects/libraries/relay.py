"""Makes a host's launch on a backend, with the emulation, guards and pages that a kernel file gets."""

import math
import operator
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchspec.device.backend import Backend
from pitchspec.device.build import Build, Request
from pitchspec.device.builder import Builder
from pitchspec.device.causes import Cause
from pitchspec.device.code import Code
from pitchspec.device.emulation import DIVERGENT, is_divergent, uses_sub_groups
from pitchspec.device.errors import BuildError, Crash, Hang, TooMuchLocalMemory, Unfit, Unsupported
from pitchspec.device.groups import is_uniform
from pitchspec.device.jit import Constants
from pitchspec.device.launch import GUARD_BYTES, Argument, Buffer, Launch, Local, Outcome, Report, SparseBuffer
from pitchspec.device.layer.hooks import Enqueued
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.device.options import parse_options
from pitchspec.device.program import Template
from pitchspec.harness.model.subject import BadLaunch, LaunchOptions
from pitchspec.reference.elements import Array
from pitchspec.reference.selection.grids import default_local_size

from .sources import quoted, source_of

_GUARD = np.tile(np.array([0xC5, 0xFF], np.uint8), GUARD_BYTES // 2)
"""NaN as halves and as floats, and unlike the poison of a new buffer."""

_IN_LOCK_STEP = (Cause.race_in_lock_step, Cause.shuffle_from_idle_lane, Cause.scattered_block_read)
"""A GPU's lanes run in step, idle ones keep their registers, and a block read takes the first lane's address."""
_FORGIVEN = (*_IN_LOCK_STEP, Cause.partial_block_read)
_source_of = lru_cache(16)(source_of)


class Relayed(NamedTuple):
    outcome: Outcome
    """Its buffers are the launch's own, without guards."""
    build: Build
    code: Code
    forgiven: list[str]
    """What OpenCL leaves undefined, and a GPU lets pass."""


class Relay:
    def __init__(self, backend: Backend, stand_in: StandIn, folder: Path | None) -> None:
        self._backend, self._stand_in, self._folder = backend, stand_in, folder
        self._macros: Constants = dict(stand_in.macros)
        self._builder = lru_cache(24)(self._new_builder)
        self._built = lru_cache(48)(self._build)
        self.builds = 0

    def _new_builder(self, text: str, options: str, entry: str) -> Builder:
        loose = not self._backend.device.sanitizer
        template = Template(_source_of(text, options, self._folder), False, loose_vectors=loose)
        return Builder(self._backend, template, shlex.split(options), entry)

    def run(self, enqueued: Enqueued, options: LaunchOptions, seed: int, timeout: float) -> Relayed:
        """Raises what `Executable.launch` does."""
        name, size = enqueued.entry, enqueued.global_size
        if any(enqueued.offset):
            raise Unfit(f"{name} is launched with a global offset, which the stand-in lacks")
        builder = self._builder(*enqueued[:3])
        code = builder.entry_code(self._macros)
        local = enqueued.local_size or _free_local_size(size, code, options, seed, self._stand_in.max_group)
        is_ragged = not is_uniform(size, local)
        if min(local or [1]) < 1 or (is_ragged and not parse_options(shlex.split(enqueued.options)).non_uniform):
            raise BadLaunch(
                "bad_grid", f"{name} has the global size {size}, which the local size {local} does not divide"
            )
        if local and (
            math.prod(local) > self._stand_in.max_group or any(map(operator.gt, local, self._stand_in.max_items))
        ):
            told = f"{self._stand_in.max_group} work-items, and {self._stand_in.max_items} along its axes"
            raise BadLaunch("past_device_limit", f"{name} has the local size {local}, but the GPU takes {told}")
        build = self._built(builder, name, local, is_ragged)
        if options.divergent and build.emulation.exchanges:
            raise Unsupported(f"{name}: {DIVERGENT}")

        guard = _GUARD if options.guarded else _GUARD[:0]
        buffers: list[Buffer | SparseBuffer] = [
            Buffer(np.concatenate([guard, content, guard]), len(guard)) for content in enqueued.buffers
        ]
        calls = build.calls({}, buffers, list(_arguments(enqueued, build)), size, local) if min(size) else []
        # The emulation's own local memory is not the kernel's.
        added = _local_bytes(calls[0].arguments) - _local_bytes(enqueued.arguments) if calls else 0
        launch = options.applied_to(Launch(buffers, calls, local_memory=self._stand_in.local_memory + added))
        try:
            outcome = self._launched(launch, name, timeout)
        except TooMuchLocalMemory as error:
            needed, most = error.args[0] - added, self._stand_in.local_memory
            message = f"{name} needs {needed} bytes of local memory, but the GPU has {most}"
            raise BadLaunch("past_device_limit", message) from None
        names = _buffer_names(enqueued, build)
        outcome.buffers = [_unguarded(*pair, len(guard), name) for pair in zip(outcome.buffers, names, strict=False)]
        outcome.divergent = is_divergent(outcome.divergence, [code])
        return Relayed(outcome, build, code, self._forgiven(outcome, enqueued))

    def _forgiven(self, outcome: Outcome, enqueued: Enqueued) -> list[str]:
        """Takes them out of the reports, and puts the others in the launch's terms, whose buffers are no operands."""
        source, name = _source_of(enqueued.text, enqueued.options, self._folder), enqueued.entry
        causes = {report.cause for report in outcome.reports}
        outcome.needs_lock_step = not causes.isdisjoint(_IN_LOCK_STEP)
        reports = [
            report._replace(text=f"in {name} {report.text}", source=quoted(source, report.places), buffer=None)
            for report in outcome.reports
            # Here a lane may read before another has written.
            if not (report.cause == Cause.uninitialised and Cause.race_in_lock_step in causes)
        ]
        outcome.reports = [report for report in reports if report.cause not in _FORGIVEN]
        return [f"{_general(r)}, which a GPU may forgive: {r.source}" for r in reports if r.cause in _FORGIVEN]

    def _build(self, builder: Builder, name: str, local: tuple[int, ...] | None, ragged: bool) -> Build:
        before = len(builder)
        try:
            return builder.get(Request(self._macros, local, True, ragged, usual_lanes=self._stand_in.lanes))
        except Unsupported as error:
            raise Unsupported(f"{name}: {error}") from None
        except BuildError as error:
            raise type(error)(f"{name} does not build on {self._backend.device.label}:\n{error}") from None
        finally:
            self.builds += len(builder) - before

    def _launched(self, launch: Launch, name: str, timeout: float) -> Outcome:
        for call in launch.calls:
            self._backend.build(call.program)  # A new worker would do so within the time.
        start = time.perf_counter()
        try:
            outcome = self._backend.launch(launch, timeout)
        except (Crash, Hang) as error:
            raise type(error)(f"in {name}, {error}") from None
        except TooMuchLocalMemory:
            raise
        except Unfit as error:
            if refusal := re.search(r"INVALID_ARG_\w+", str(error)):
                raise BadLaunch("bad_argument", f"an argument of {name} does not fit it: CL_{refusal[0]}") from None
            raise Unfit(f"{name}: {error}") from None
        outcome.seconds = [time.perf_counter() - start]
        return outcome


def _free_local_size(
    size: tuple[int, ...], code: Code, options: LaunchOptions, seed: int, most: int
) -> tuple[int, ...]:
    """Where the host leaves it to the runtime. A work-group has at `most` so many work-items."""
    if min(size) < 1:
        return (1,) * len(size)
    if options.other_groups and seed % 2 == 0 and not uses_sub_groups(code):
        return (1,) * len(size)
    return default_local_size(size, most)


def _local_bytes(arguments: Sequence[object]) -> int:
    return sum(argument.size for argument in arguments if isinstance(argument, Local))


def _arguments(enqueued: Enqueued, build: Build) -> Iterator[Argument]:
    given, name = enqueued.arguments, enqueued.entry
    if len(given) != len(build.parameters):
        raise BadLaunch("bad_argument", f"{name} has {len(build.parameters)} parameters, and is given {len(given)}")
    for argument, parameter in zip(given, build.parameters, strict=True):
        if parameter.type.startswith(("image", "sampler")):
            raise Unfit(f"{name} takes an image, which the stand-in lacks")
        if parameter.local:
            if argument == Local(0):
                raise BadLaunch("bad_argument", f"`{parameter.name}` of {name} is given 0 bytes of local memory")
            fits = isinstance(argument, Local)
        elif parameter.type.endswith("*"):
            if argument in (bytes(8), Local(8)):
                yield None
                continue
            fits = isinstance(argument, int)
        else:
            fits = isinstance(argument, bytes)
        if not fits:
            raise BadLaunch("bad_argument", f"`{parameter.type} {parameter.name}` of {name} is not given such a thing")
        yield np.void(argument) if isinstance(argument, bytes) else argument


def _buffer_names(enqueued: Enqueued, build: Build) -> list[str]:
    names: list[list[str]] = [[] for _ in enqueued.buffers]
    for argument, parameter in zip(enqueued.arguments, build.parameters, strict=False):
        if isinstance(argument, int):
            names[argument].append(f"`{parameter.name}`")
    return [" or ".join(each) for each in names]


def _unguarded(after: Array | None, buffer: str, guard: int, kernel: str) -> Array | None:
    if after is None or not guard:
        return after
    for side, band in (("before the start", after[:guard]), ("past the end", after[-guard:])):
        if count := np.count_nonzero(band != _GUARD):
            raise BadLaunch("write_outside", f"{kernel} wrote {side} of the buffer of {buffer}: {count} bytes changed")
    return after[guard:-guard]


def _general(report: Report) -> str:
    """Without what differs from case to case."""
    return re.sub(r"a (read|write) of .*(`.*`) races with a \w+", r"accesses to \2 race", report.text)
