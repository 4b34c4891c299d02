"""The executor for a whole program: buffers live in the sanitizer's own memory, so no launch copies one."""

import math
import mmap
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pitchspec.device.causes import Cause, Use
from pitchspec.device.coverage import CoverageMap
from pitchspec.device.errors import CannotCheck, Unfit
from pitchspec.device.launch import Call, Launch, Outcome, Program, Report
from pitchspec.device.ranges import Footprint, Ranges
from pitchspec.device.sanitizer import abi
from pitchspec.device.sanitizer.buffers import HUGE_PAGE_BYTES, origin_of
from pitchspec.device.sanitizer.compiler import generated, jump_lines
from pitchspec.device.sanitizer.instrument import instrumented
from pitchspec.device.sanitizer.launcher import Launcher
from pitchspec.device.sanitizer.reports import ARITHMETIC
from pitchspec.device.system import cache
from pitchspec.reference.elements import Array
from pitchspec.reference.selection.grids import default_local_size

from .executable import Executable, Unit
from .executor import Enqueued, Executor, Storage
from .mistakes import Mistake
from .stand_in import StandIn

MAX_GROUP_WORK = 2**31
"""The steps after which one work-group is taken never to end. A GPU's watchdog would have stopped it long before."""
_SPOILING = ("data_race", "divergent_barrier", "undefined_sub_group_use")
_MOST_HUGE_BYTES = 2**27
"""A larger buffer is often an allocator's, of which huge pages would take far more than is used."""


class Launched(NamedTuple):
    """A launch, as a finding describes it."""

    units: tuple[Unit, ...]
    kernel: str
    details: tuple[str, ...]
    key: str
    number: int
    """Counts the launches of its kernel with this key."""


class Broken(NamedTuple):
    """The rules that one launch broke, and that none before it had."""

    launch: Launched
    reports: list[Report]


class NotRun(NamedTuple):
    kernel: str
    reason: str


class Tally(NamedTuple):
    launches: Counter[str]
    """It has each kernel that was made."""
    coverage: dict[tuple[tuple[Unit, ...], str], tuple[CoverageMap, Array]]
    """The counts of each kernel of each program."""


Message = Broken | Mistake | NotRun | Tally | Enqueued


class _Stored(NamedTuple):
    """A store of an undefined value to a buffer. It is a fault once the value turns out to matter."""

    launch: Launched
    report: Report


class Resident(Executor):
    counts_launches = True

    def __init__(self, gpu: StandIn, tell: Callable[[Message], None], wanted: tuple[str, str, int] | None) -> None:
        """The launch with the `wanted` kernel, key and number is told whole, before it is made."""
        self._gpu, self._tell, self._wanted = gpu, tell, wanted
        self._launcher = Launcher(whole_program=True)
        self._arena = self._launcher.arena
        self.print: Callable[[str], None] = lambda text: None
        self.tally, self._numbers, self._told = Tally(Counter(), {}), Counter[tuple[str, str]](), set[object]()
        self._rooms: dict[int, slice] = {}
        self._loaded: dict[Executable, dict[str, str | CannotCheck]] = {}
        self._stores: list[_Stored] = []
        self._indices: dict[object, int] = {}
        self._unread: dict[int, set[int]] = {}
        """The stores that no later command has read, by the place of their allocation."""

    def allocate(self, size: int) -> Storage:
        try:
            room = self._arena.allocate(size)
        except Unfit:
            raise MemoryError from None
        if size > HUGE_PAGE_BYTES:
            self._arena.advise(room, mmap.MADV_DONTNEED)
            self._arena.advise(room, mmap.MADV_HUGEPAGE if size <= _MOST_HUGE_BYTES else mmap.MADV_NOHUGEPAGE)
        else:
            self._arena.data[room] = self._arena.shadow[room] = 0
        self._rooms[room.start], own = room, slice(room.start, room.start + size)
        return Storage(
            self._arena.data[own], self._arena.shadow[own], self._arena.origins[own.start // 4 : room.stop // 4]
        )

    def free(self, storage: Storage) -> None:
        self._settle_unread(place := _place(storage.data))
        self._arena.free(self._rooms.pop(place))

    def created(self, entry: str) -> None:
        self.tally.launches[entry] += 0

    def found(self, mistake: Mistake) -> None:
        if self._is_new(mistake.cause):
            self._tell(mistake)

    def _is_new(self, cause: object) -> bool:
        count = len(self._told)
        self._told.add(cause)
        return len(self._told) > count

    def dropped(self, executable: Executable) -> None:
        for key in self._loaded.pop(executable, {}).values():
            if isinstance(key, str):
                self._launcher.unload(key)

    def _load(self, executable: Executable, entry: str) -> str:
        """Compiles a kernel when it is first launched, and with the others if it shares variables with them."""
        loaded = self._loaded.setdefault(executable, {})
        part = "" if executable.signatures[entry].has_variables else entry
        if part not in loaded:
            try:
                key = f"{id(executable):x}-{len(loaded)}"
                self._launcher.load(key, pickle.loads(_binary(executable, part)))
                loaded[part] = key
            except CannotCheck as error:
                loaded[part] = error
        if isinstance(found := loaded[part], CannotCheck):
            raise CannotCheck(str(found))
        return found

    def launch(self, executable: Executable, enqueued: Enqueued) -> Mapping[int, Footprint] | None:
        entry, signature, key = enqueued.entry, enqueued.signature, enqueued.key
        assert signature
        self._numbers[entry, key] += 1
        if self._wanted == (entry, key, number := self._numbers[entry, key]):
            self._tell(pickle.loads(pickle.dumps(enqueued)))
        local = enqueued.local_size or default_local_size(enqueued.global_size, self._gpu.max_group)
        lanes = (signature.required_lanes or self._gpu.lanes) if signature.uses_sub_groups else 1
        call = Call(Program(""), entry, enqueued.arguments, enqueued.global_size, local, lanes, enqueued.offset)
        launch = Launch([*enqueued.buffers], [call], max_work=MAX_GROUP_WORK, traced=enqueued.traced)
        try:
            outcome = self._launcher.launch([self._load(executable, entry)], launch)
        except (CannotCheck, Unfit) as error:
            if self._is_new(failure := NotRun(entry, str(error))):
                self._tell(failure)
            return None
        self._count(enqueued, outcome)
        if outcome.log:
            self.print(outcome.log)
        for index, buffer in enumerate(enqueued.buffers if self._unread else ()):
            if outcome.footprints[index].read and buffer.part_of:
                self._unread.pop(_place(buffer.data) - buffer.part_of[1], None)
        if outcome.reports or outcome.cut_short:
            self._judge(Launched(enqueued.units, entry, enqueued.details, key, number), enqueued, outcome)
        for index, buffer in enumerate(enqueued.buffers):
            if len(buffer.data) > _MOST_HUGE_BYTES and (written := outcome.footprints[index].written):
                start, end, place = int(written.starts[0]), int(written.ends[-1]), _place(buffer.data)
                # A launch that writes little, far apart, must not pay for all that lies between.
                if end - start <= abi.VALUE_BYTES * math.prod(enqueued.global_size):
                    self._arena.drop_defined_shadow(place + start, place + end)
        return None if outcome.cut_short else outcome.footprints

    def _count(self, enqueued: Enqueued, outcome: Outcome) -> None:
        self.tally.launches[enqueued.entry] += 1
        ((meanings, counts, _),) = outcome.coverage
        _, total = self.tally.coverage.setdefault(
            (enqueued.units, enqueued.entry), (meanings, np.zeros(len(counts), int))
        )
        total += counts

    def _judge(self, launched: Launched, enqueued: Enqueued, outcome: Outcome) -> None:
        reports = [Report("hang", f"a work-group does not end within {MAX_GROUP_WORK} steps", ())] * outcome.cut_short
        has_spoilt = any(report.use is None and report.kind in _SPOILING for report in outcome.reports)
        for report in outcome.reports:
            if report.use == Use.result:
                self._carry(launched, enqueued, report, quietly=has_spoilt)
                continue
            first = self._stores[report.origin].report if report.cause == Cause.carried else report
            if report.use == Use.branch and first.kind in ARITHMETIC:
                continue
            if first is report:
                reports.append(report)
            else:
                use = report.text.partition(" reaches ")[2]
                self._blame(report.origin, f", and from there {use} in `{launched.kernel}`")
        if [each for each in reports if self._is_new((launched.kernel, each.cause, each.use, each.places, each.name))]:
            self._tell(Broken(launched, [each._replace(offsets=None) for each in reports]))

    def _carry(self, launched: Launched, enqueued: Enqueued, report: Report, quietly: bool) -> None:
        """Marks undefined results so that they lead back to the store that first put them in a buffer."""
        assert report.buffer is not None and report.offsets is not None
        buffer = enqueued.buffers[report.buffer]
        assert buffer.part_of and buffer.unwritten is not None
        cause = launched.kernel, report.cause, report.places, report.name, report.in_aggregate
        index = report.origin if report.cause == Cause.carried else self._indices.setdefault(cause, len(self._stores))
        if index == len(self._stores):
            self._stores.append(_Stored(launched, report._replace(offsets=None)))
        if quietly:  # They follow from a fault that is reported.
            buffer.unwritten[report.offsets] = 0
            return
        self._arena.origins[(_place(buffer.data) + report.offsets) // 4] = origin_of(Cause.carried, index)
        self._unread.setdefault(_place(buffer.data) - buffer.part_of[1], set()).add(index)

    def _blame(self, index: int, end: str) -> None:
        launched, report = self._stores[index]
        if self._is_new(index):
            self._tell(Broken(launched, [report._replace(text=report.text + end)]))

    def used(self, storage: Storage, ranges: Ranges, by_host: bool) -> None:
        self._unread.pop(_place(storage.data), None)
        if by_host and self._stores:
            for index in {index for start, end in zip(*ranges, strict=True) for index in _carried(storage, start, end)}:
                if not self._stores[index].report.in_aggregate:
                    self._blame(index, " that the host reads")

    def _settle_unread(self, place: int) -> None:
        """What no command reads is all that its launch was for."""
        if indices := self._unread.pop(place, None):
            room = self._rooms[place]
            storage = Storage(self._arena.data[room], self._arena.shadow[room], self._arena.origins[place // 4 :])
            for index in indices.intersection(_carried(storage, 0, len(storage.data))):
                if not self._stores[index].report.in_aggregate:
                    self._blame(index, "")

    def conclude(self, delayed: Iterable[str]) -> None:
        """`delayed` are the kernels of launches that have not run."""
        for kernel in dict.fromkeys(delayed):
            self._tell(NotRun(kernel, "a launch never ran, since it waits for a user event that is never set"))
        for place in [*self._unread]:
            self._settle_unread(place)
        self._tell(self.tally)


def _place(memory: Array) -> int:
    return int(memory.ctypes.data - abi.ARENA)


def _carried(storage: Storage, start: int, end: int) -> Iterator[int]:
    """Gives the index of each store whose undefined value is in a range."""
    assert storage.origins is not None
    for first in range(start, end, HUGE_PAGE_BYTES):
        if (shadow := storage.shadow[first : min(end, first + HUGE_PAGE_BYTES)]).any():
            origins = storage.origins[(first + np.flatnonzero(shadow)) // 4]
            yield from np.unique(origins[origins >> abi.SITE_BITS == Cause.carried] % 2**abi.SITE_BITS).tolist()


def _binary(executable: Executable, entry: str) -> bytes:
    """Gives the code of one kernel, or with no name of all."""
    if not (stored := cache.recall("binaries", key := f"{executable.key} {entry}")):
        module = executable.module.reached_from(entry) if entry else executable.module
        jumps = {place for unit in executable.units for place in jump_lines(unit.whole)}
        stored = pickle.dumps(generated(*instrumented(module, executable.is_exact, jumps, watches_comparisons=False)))
        cache.keep("binaries", key, stored)
    return stored
