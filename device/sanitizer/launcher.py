"""Loads compiled programs beside the runtime, and makes their calls. It runs in the worker process only."""

import _ctypes
import ctypes
import math
import os
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from pitchspec.device.causes import Divergence, Use
from pitchspec.device.coverage import GAPS, Coverage
from pitchspec.device.errors import BadArgument, CannotCheck, Unfit, Unsupported
from pitchspec.device.launch import Buffer, Call, Launch, Local, Outcome, Sampler, Signatures
from pitchspec.reference.elements import Array
from pitchspec.reference.selection.grids import default_local_size

from . import abi, toolchain
from .abi import Space, Status
from .arena import Arena, Lease, bytes_at
from .binary import Binary, Kernel
from .buffers import Placed, overlapping, placed
from .reports import Trace, reports_of

_MAX_PROGRAMS = 2 ** (32 - abi.SITE_BITS - abi.CAUSE_BITS) - 1


class _Loaded:
    """A program, with a place for each of its variables."""

    def __init__(self, key: str, binary: Binary, arena: Arena) -> None:
        self.binary, self.lease = binary, Lease(arena)
        with tempfile.TemporaryDirectory(prefix="pitchspec-") as folder:
            path = Path(folder, f"{key}.so")  # A library of a name that the loader has seen would not be loaded.
            path.write_bytes(binary.library)
            self.library = ctypes.CDLL(str(path))
        arena.provide_sites(len(binary.sites))
        self.objects = np.zeros(1 + len(binary.variables), abi.OBJECT)
        self.objects["space"][0] = Space.constant_memory
        self.initial_values: list[tuple[int, Array]] = []
        """The initial values of the variables in global memory."""
        table = (ctypes.c_uint64 * 2 * len(self.objects)).in_dll(self.library, "pitchspec_variables")
        private = 0
        for record, variable, (size, initial) in zip(self.objects[1:], binary.variables, table[1:], strict=True):
            if variable.space == Space.private_memory:
                place, private = private, private + size + -size % 16
            elif variable.space == Space.local_memory:
                place = abi.ARENA + self.lease.allocate(size).start
            else:
                content = bytes_at(initial, size)
                place = self.lease.holding(content)
                if variable.space == Space.global_memory:
                    self.initial_values.append((place - abi.ARENA, content))
            record["data"], record["size"], record["space"], record["site"] = place, size, variable.space, variable.site
        if private > abi.MAX_PRIVATE_BYTES:
            raise Unsupported(f"its {private} bytes of private arrays are more than the sanitizer has room for")
        self.objects["read_only"] = self.objects["space"] == Space.constant_memory
        self.objects["watched"] = self.objects["space"] == Space.local_memory


class _Bound:
    """A call, with its arguments and its objects: the program's variables, the launch's buffers, and others."""

    def __init__(self, program: _Loaded, call: Call, buffers: Sequence[Placed], lease: Lease) -> None:
        self.program, self.call = program, call
        if not (kernel := program.binary.kernels.get(call.entry)):
            raise CannotCheck(f"the program has no kernel {call.entry!r}")
        self.entry = ctypes.cast(program.library[kernel.symbol], ctypes.c_void_p)
        self.counters = kernel.counters
        self.local_size, self.lanes = _local_size(call, kernel), call.lanes or kernel.required_lanes or 1
        if not 0 < self.lanes <= abi.MAX_LANES:
            raise Unfit(f"a sub-group of {self.lanes} lanes is past the sanitizer's limit, {abi.MAX_LANES}")
        if len(call.arguments) != len(kernel.parameters):
            raise BadArgument(f"{len(call.arguments)} arguments for {len(kernel.parameters)} parameters")
        first = len(program.objects)
        self.objects = np.zeros(first + len(buffers) + len(call.arguments), abi.OBJECT)
        self.objects[:first] = program.objects
        self.buffers = self.objects[first : first + len(buffers)]
        for number, buffer in enumerate(buffers):
            self.buffers[number] = buffer.record
        self.names: dict[int, str] = {}
        """The name of each parameter, by the number of the object that it points to."""
        values = (
            self._passed(kernel, index, first + len(buffers) + index, lease) for index in range(len(call.arguments))
        )
        block = b"".join(each.ljust(abi.VALUE_BYTES, b"\0") for each in values)
        self.sizes = next((number for number, name in self.names.items() if name == abi.SIZES_PARAMETER), 0)
        """The number of the object that holds the build's run-time numbers."""
        self.arguments = lease.holding(np.frombuffer(block, np.uint8))

    def _passed(self, kernel: Kernel, index: int, spare: int, lease: Lease) -> bytes:
        """`spare` is the number for an object of the argument's own."""
        argument, parameter, size = self.call.arguments[index], kernel.parameters[index], kernel.sizes[index]
        is_image, first = parameter.type.startswith("image"), len(self.program.objects)
        if index in kernel.structures:
            size = int(self.objects["size"][kernel.structures[index]])
        if isinstance(argument, Sampler):
            argument = np.uint32(argument.bits)
        if isinstance(argument, np.generic):
            fits = argument.nbytes == (4 if parameter.type == "sampler_t" else size)
        else:
            given_image = isinstance(argument, int) and bool(self.objects["format"][first + argument])
            fits = size is None and parameter.local == isinstance(argument, Local) and is_image == given_image
        if not fits:
            raise BadArgument(f"`{parameter.type} {parameter.name}` is not given such a thing")
        if argument is None:
            return b""
        number, record = spare, self.objects[spare]
        if isinstance(argument, int):
            number = first + argument
        elif isinstance(argument, Local):
            record["data"], record["size"] = abi.ARENA + lease.allocate(argument.size).start, argument.size
            record["space"], record["watched"] = Space.local_memory, True
            record["site"] = kernel.sites[index]
        elif index in kernel.structures:
            record["data"], record["size"] = lease.holding(np.frombuffer(argument.tobytes(), np.uint8)), size
            record["space"] = Space.constant_memory
        else:
            return argument.tobytes()
        self.names[number] = " or ".join(filter(None, [self.names.get(number), parameter.name]))
        return abi.pointer(number).to_bytes(8, "little")


def _local_size(call: Call, kernel: Kernel) -> tuple[int, ...]:
    axes, required = len(call.global_size), kernel.required_size
    size = call.local_size or (required[:axes] if required else default_local_size(call.global_size))
    if required and (*size, 1, 1)[:3] != required:
        raise Unfit(f"the local size is {size}, but the kernel's reqd_work_group_size is {required}")
    if not 0 < axes <= 3 or len(size) != axes or min(size) < 1 or min(call.global_size) < 0:
        raise Unfit(f"the global size {call.global_size} and the local size {size} make no grid")
    if math.prod(size) > abi.MAX_GROUP:
        raise Unfit(f"a local size of {size} is past the sanitizer's limit, {abi.MAX_GROUP}")
    if math.prod(extent + -extent % step for extent, step in zip(call.global_size, size, strict=True)) >= 2**32:
        raise Unfit(f"a global size of {call.global_size} has more work-items than the sanitizer can number")
    return tuple(size)


class Launcher:
    def __init__(self, whole_program: bool = False) -> None:
        """For a `whole_program`, variables keep their values between launches, and each work-group gets `max_work`."""
        self._whole_program = whole_program
        self._runtime = runtime = ctypes.CDLL(str(toolchain.runtime_library()), os.RTLD_GLOBAL)
        runtime.pitchspec_run.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p
        self.arena = Arena(runtime)
        self._programs: dict[str, _Loaded] = {}
        room = ctypes.addressof(ctypes.c_char.in_dll(runtime, "pitchspec_findings"))
        self._findings = bytes_at(room, abi.MAX_FINDINGS * abi.FINDING.itemsize).view(abi.FINDING)
        self._counts = bytes_at(abi.COUNTERS, 4 * abi.MAX_COUNTERS).view(np.uint32)
        self._gaps = bytes_at(abi.COMPARISONS, GAPS.itemsize * abi.MAX_COMPARISONS).view(GAPS)
        self._found, self._printed, self._stored_undefined = (
            ctypes.c_uint32.in_dll(runtime, f"pitchspec_{name}")
            for name in ("finding_count", "printed_count", "stored_undefined")
        )

    def load(self, key: str, binary: Binary) -> Signatures:
        if key not in self._programs:
            self._programs[key] = _Loaded(key, binary, self.arena)
        return {name: kernel.parameters for name, kernel in binary.kernels.items()}

    def unload(self, key: str) -> None:
        if program := self._programs.pop(key, None):
            program.lease.close()
            _ctypes.dlclose(program.library._handle)

    def launch(self, keys: list[str], launch: Launch) -> Outcome:
        """`keys` are those of each call's program."""
        with closing(Lease(self.arena)) as lease:
            return self._launched([self._programs[key] for key in keys], launch, lease)

    def _launched(self, programs: list[_Loaded], launch: Launch, lease: Lease) -> Outcome:
        buffers, distinct = placed(lease, launch.buffers, launch.traced), list(dict.fromkeys(programs))
        calls = [_Bound(*pair, buffers, lease) for pair in zip(programs, launch.calls, strict=True)]
        if len(distinct) > _MAX_PROGRAMS:
            raise Unfit(f"it has more than {_MAX_PROGRAMS} programs")
        self._start_afresh([] if self._whole_program else distinct)
        allowed = 2**62 if launch.max_work is None else launch.max_work
        outcome, status, work, traces = Outcome([]), Status.finished, allowed, list[Trace]()
        for bound in calls:
            if status == Status.finished:
                status, work, divergence = self._call(bound, launch, work, 1 + distinct.index(bound.program))
                meanings, counts, gaps = bound.counters
                outcome.coverage.append(Coverage(meanings, self._counts[counts], self._gaps[gaps]))
                outcome.divergence = max(outcome.divergence, divergence)
                found = bound.names, self._findings[: self._found.value].copy()
                traces.append(Trace(bound.program.binary, bound.call, bound.local_size, bound.objects, *found))
        if status == Status.too_deep:
            raise Unsupported("its calls, loops or asynchronous copies are nested too deeply for the sanitizer")
        outcome.work, outcome.cut_short = allowed - work, status == Status.out_of_work
        undefined = []
        if self._stored_undefined.value and not outcome.cut_short:
            records = np.stack([bound.buffers for bound in calls], 1)
            undefined = [buffer.stored_undefined(own) for buffer, own in zip(buffers, records, strict=True)]
        reports = reports_of(traces, [program.binary for program in distinct], launch.buffers, undefined)
        outcome.reports = [report for report in reports if (report.cause, report.use) != (launch.tolerated, Use.result)]
        outcome.log = ctypes.string_at(self._runtime.pitchspec_printed, self._printed.value).decode(errors="replace")
        _read_back(buffers, calls, outcome)
        return outcome

    def _start_afresh(self, programs: list[_Loaded]) -> None:
        self._printed.value = self._stored_undefined.value = 0
        for start, content in (pair for program in programs for pair in program.initial_values):
            own = slice(start, start + len(content))
            self.arena.data[own], self.arena.shadow[own] = content, 0

    def _call(self, bound: _Bound, launch: Launch, work: int, program: int) -> tuple[Status, int, Divergence]:
        """Makes a call until the runtime has watched it closely enough. What that learns stays in the objects."""
        printed, (_, counts, gaps) = self._printed.value, bound.counters
        while True:
            self._printed.value, self._counts[counts], self._gaps[gaps] = printed, 0, 0
            if (ended := self._run(bound, launch, work, program))[0] != Status.again:
                return ended
            for _, members in overlapping(launch.buffers):
                bound.buffers["grain"][[*members]] = bound.buffers["grain"][[*members]].min()

    def _run(self, bound: _Bound, launch: Launch, work: int, program: int) -> tuple[Status, int, Divergence]:
        """Gives the work that is left."""
        size, objects, seed = bound.call.global_size, bound.objects, launch.inexact_seed
        shape = *(*size, 1, 1)[:3], *(*bound.local_size, 1, 1)[:3], *(*bound.call.offset, 0, 0, 0)[:3], len(size)
        settings = (
            bound.sizes,
            work,
            self._whole_program,
            seed is not None,
            (seed or 0) % 2**64,
            program,
            launch.lock_step,
        )
        grid = np.array((*shape, bound.lanes, objects.ctypes.data, len(objects), *settings, Divergence.none), abi.GRID)
        status = self._runtime.pitchspec_run(grid.ctypes.data, bound.entry, bound.arguments)
        return Status(status), int(grid["work"]), Divergence(int(grid["divergence"]))


def _read_back(buffers: Sequence[Placed], calls: Sequence[_Bound], outcome: Outcome) -> None:
    for report in outcome.reports:
        if report.buffer is not None and report.offsets is not None and not buffers[report.buffer].is_resident:
            buffers[report.buffer].spoil(report.offsets)
    for number, buffer in enumerate(buffers):
        outcome.buffers.append(None if buffer.is_resident else buffer.read())
        if buffer.stray is not None:
            outcome.strays[number] = buffer.stray
        if isinstance(buffer.content, Buffer) and buffer.content.part_of and calls:
            outcome.footprints[number] = buffer.footprint(calls[-1].buffers[number])
            if not buffer.is_resident and (shadow := buffer.unwritten()).any():
                outcome.unwritten[number] = shadow
