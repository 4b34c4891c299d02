"""The state of the driver for one host: its objects, and its commands, which run as soon as they may."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from pitchspec.device.ranges import Footprint

from .clients import Client
from .executor import Executor
from .loans import Loans
from .mistakes import Mistake, Refused, Status
from .objects import COMPLETE, Callback, Device, Event, InContext, Memory, Object, Platform, Program, Queue
from .ordering import Access, Commands, Running
from .stand_in import StandIn

_Kind = TypeVar("_Kind", bound=Object)
_BLOCK_BYTES = 2**15
_LEAKING_PERIODS = 10


class Driver:
    def __init__(self, gpu: StandIn, client: Client, executor: Executor) -> None:
        self.gpu, self.client, self.executor = gpu, client, executor
        self.platform, self.device = Platform(handle=client.addresses.platform), Device(handle=client.addresses.device)
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self.loans = Loans(client, executor.found)
        self.due: list[Callback] = []
        """Callbacks are made once the lock is free, since they may call OpenCL."""
        self.known = Commands()
        """The commands that the host has learnt to be complete."""
        self.period = self.allocations = self.allocated = self._commands = 0
        """The first counts the launches of a program, or the calls of a library."""
        self.delayed: dict[Event, str] = {}
        """The kernels of the launches that wait for a user event."""
        self._objects: dict[int, Object] = {each.handle: each for each in (self.platform, self.device)}
        self._blocks: list[range] = []
        self._handles: Iterator[int] = iter(())
        self._periods: Counter[int] = Counter()

    # Objects. No handle is used twice, so that a stale one is known as such.

    def added(self, made: _Kind, *held: Object) -> _Kind:
        if not (handle := next(self._handles, 0)):
            start = self.client.allocate(_BLOCK_BYTES)
            self.client.write(start, self.client.addresses.dispatch.to_bytes(8, "little") * (_BLOCK_BYTES // 8))
            self.client.flush()
            self._blocks.append(range(start, start + _BLOCK_BYTES, 8))
            handle = next(handles := iter(self._blocks[-1]))
            self._handles = handles
        made.handle, self._objects[handle] = handle, made
        made.held = self.hold([*held, *([made.context] if isinstance(made, InContext) else [])])
        if isinstance(made, Memory):
            made.period = self.period
            self._periods[self.period] += 1
        return made

    def find(self, handle: int, kind: type[_Kind], otherwise: Status | None = None) -> _Kind:
        found = self._objects.get(handle)
        if isinstance(found, kind) and (found.references or found.is_exposed):
            return found
        if isinstance(found, kind) or (not found and any(handle in block for block in self._blocks)):
            raise Refused(otherwise or kind.invalid, f"its {kind.noun} has been released", "released_object")
        given = (
            f"a {found.noun}" if found else "an unknown handle, such as one from before a fork" if handle else "NULL"
        )
        raise Refused(otherwise or kind.invalid, f"it is given no {kind.noun}, but {given}")

    def is_alive(self, kept: Object) -> bool:
        return kept.handle in self._objects

    def hold(self, objects: Iterable[Object]) -> list[Object]:
        for each in (held := list(objects)):
            each.holds += 1
        return held

    def let_go(self, objects: Iterable[Object]) -> None:
        for each in objects:
            each.holds -= 1
            self.collect(each)

    def collect(self, unused: Object) -> None:
        """Destroys an object if nothing refers to it."""
        if unused.references or unused.holds:
            return
        del self._objects[unused.handle]
        self.due += reversed(unused.when_destroyed)
        if isinstance(unused, Memory):
            if unused.when_destroyed:  # The host is told that all commands are done with it.
                self.learn(unused.allocation.history.commands)
            if unused.owns_mirror:
                self.due.append((self.client.addresses.free, unused.mirror))
            self._periods[unused.period] -= 1
            if self._periods[unused.period] <= 0:
                del self._periods[unused.period]
            if not unused.parent:
                self.allocated -= unused.allocation.size
                self.executor.free(unused.allocation.storage)
        if isinstance(unused, Program) and unused.executable:
            self.executor.dropped(unused.executable)
        self.let_go(unused.held)

    @property
    def folder(self) -> str:
        """The host's working folder."""
        with suppress(OSError):
            return os.readlink(f"/proc/{self.client.process}/cwd")
        return os.getcwd()

    # Commands.

    def submit(
        self, event: Event, awaited: Sequence[Event], behind: Sequence[Event], run: Callable[[Running], None], what: str
    ) -> None:
        """Runs a command once others have ended. It fails if one of those fails that it has `awaited` by name."""
        queue, others = event.queue, [*awaited, *behind]
        assert queue
        unfinished = [each for each in others if each.status > COMPLETE]
        event.times, event.past = [time.monotonic_ns()] * 2, event.past | self.known
        queue.waiting[event], remaining = None, len(unfinished) + 1

        def follow() -> Event | None:
            nonlocal remaining
            if remaining := remaining - 1:
                return None
            for each in others:
                event.past |= each.past
            self._commands += 1
            event.times.append(time.monotonic_ns())
            event.status = Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            if all(each.status == COMPLETE for each in awaited):
                run(Running(self._commands, event.past, what, queue))
                event.status = COMPLETE
            event.times += [time.monotonic_ns()] * 2
            event.past |= Commands(self._commands, 1)
            queue.done |= event.past
            del queue.waiting[event]
            return event

        for each in unfinished:
            each.followers.append(follow)
        if follow():
            self.ended(event)

    def ended(self, first: Event) -> None:
        """Runs what has waited for an event, and what has waited for that."""
        events = [first]
        for event in events:
            self.call_back(event)
            followers, event.followers = event.followers, []
            events += filter(None, [follow() for follow in followers])
        self._changed.notify_all()

    def call_back(self, event: Event) -> None:
        """Makes the callbacks due that wait for no later status than the event has."""
        due = sorted((each for each in event.callbacks if event.status <= each[0]), key=lambda each: -each[0])
        event.callbacks = [each for each in event.callbacks if event.status > each[0]]
        for status, function, data in due:
            self.due.append((function, event.handle, (status if event.status >= 0 else event.status) % 2**32, data))
            event.is_exposed = True
            self.hold([event])
            self.due.append((0, event.handle))
            if status == COMPLETE:
                self.learn(event.past)

    def called_back(self, handle: int) -> None:
        self.let_go([self._objects[handle]])

    def learn(self, complete: Commands) -> None:
        self.known |= complete
        self.loans.end(self.known)

    def wait(self, events: Sequence[Event]) -> None:
        self._changed.wait_for(lambda: all(event.status <= COMPLETE for event in events))
        for event in events:
            self.learn(event.past)

    def finish(self, queue: Queue) -> None:
        self.wait([*queue.waiting])
        self.learn(queue.done)

    def touch(self, command: Running, memory: Memory, footprint: Footprint, name: str = "") -> None:
        """Notes what a command has read and written of an allocation, and reports what that races with."""
        access = Access(command, footprint, name or ("an image" if memory.image else "a buffer"))
        history = memory.allocation.history
        for earlier in history.unordered(access):
            if clash := access.clash(earlier):
                place = "the same out-of-order queue" if earlier.command.queue is command.queue else "another queue"
                rival = f"{earlier.command.what} {clash[2]} on {place}, and no event or wait orders the two"
                self._race(access, clash[1], clash[0] - memory.start, rival, earlier.command)
                break
        for mapped in memory.root.all_maps:
            if mapped.command and (clash := access.clash(Access(mapped.command, mapped.footprint, ""))):
                rival = f"the host has mapped for {'writing' if mapped.writes else 'reading'}"
                self._race(access, clash[1], clash[0] - memory.start, rival, mapped.command)
        history.add(access, self.known)

    def _race(self, access: Access, verb: str, offset: int, rival: str, earlier: Running) -> None:
        about = access.command if access.command.kernel else earlier
        text = f"{access.command.what} {verb} byte {offset} of {access.name}, which {rival}"
        self.executor.found(Mistake("host_race", text, about.kernel, about.details(), earlier.kernel))

    def conclude(self) -> None:
        """Reports what shows only when the host has ended, or has finished a call."""
        self.loans.abandon()
        if len(self._periods) >= _LEAKING_PERIODS:
            count = f"{self._periods.total()} from {len(self._periods)} rounds of work"
            text = f"{count} have not been released" if self.executor.counts_launches else "many calls each leave some"
            self.executor.found(Mistake("", f"memory objects pile up: {text}"))
            self._periods.clear()
