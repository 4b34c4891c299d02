"""From the words of a call to a Python function, and from its result or its refusal back to words."""

import inspect
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NewType, TypeVar, get_args

from ..driver import Driver
from ..entries import NAMES
from ..mistakes import Mistake, Refused, Status, require
from ..objects import Event, Object

Uint = NewType("Uint", int)
"""A parameter of 32 bits. A plain `int` is a size, a pointer or a set of flags."""
Answer = bytes | str | int | Object | Refused | None
"""A plain `int` has 64 bits, and None is a null handle."""
Answers = Mapping[int, Answer | Callable[[], Answer]]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Waits(NamedTuple):
    """The three parameters with which a command ends."""

    events: list[Event]
    out: int
    function: str


class Entry(NamedTuple):
    words: int
    call: Callable[[Driver, Sequence[int]], int]


ENTRIES: dict[str, Entry] = {}
_BY_LETTERS = {name.lower(): name for name in NAMES}


def u32(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}I", *(number % 2**32 for number in numbers))


def u64(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}Q", *numbers)


def reply(cl: Driver, answers: Answers, query: int, room: int, out: int, size_out: int) -> None:
    found = answers.get(query % 2**32, Refused(Status.INVALID_VALUE))
    found = found() if callable(found) else found
    if isinstance(found, Refused):
        raise Refused(found.status)
    if isinstance(found, Object):
        found.is_exposed, found = True, found.handle
    if not isinstance(found, bytes):
        found = f"{found}\0".encode(errors="surrogateescape") if isinstance(found, str) else u64(found or 0)
    if out:
        require(
            room >= len(found),
            Status.INVALID_VALUE,
            f"the answer to {query % 2**32:#x} has {len(found)} bytes, but gets room for {room}",
        )
        cl.client.write(out, found)
    cl.client.store(size_out, "Q", len(found))


def events_in(cl: Driver, count: int, address: int, otherwise: Status) -> list[Event]:
    return [cl.find(handle, Event, otherwise) for handle in cl.client.words(address, count)]


def _read(cl: Driver, kind: Any, words: list[int], name: str) -> object:
    word = words.pop()
    if kind is int or kind is Uint:
        return word if kind is int else word % 2**32
    if kind is Waits:
        count, address, status = word % 2**32, words.pop(), Status.INVALID_EVENT_WAIT_LIST
        require(bool(count) == bool(address), status, "a list of events and its length are given one without the other")
        return Waits(events_in(cl, count, address, status), words.pop(), f"cl{name}")
    if isinstance(kind, type):
        return cl.find(word, kind)
    return cl.find(word, get_args(kind)[0]) if word else None


def entry(*names: str, creates: bool = False, answers: bool = False) -> Callable[[_Function], _Function]:
    """Makes a function the one of its own name in OpenCL, or of these names.

    One that `creates` gives an object or an address, and has a further parameter for its error. One that `answers`
    gives `Answers`, and has the four further parameters of a query.
    """

    def register(function: _Function) -> _Function:
        kinds = [parameter.annotation for parameter in inspect.signature(function).parameters.values()][1:]
        count = len(kinds) + 2 * kinds.count(Waits) + creates + 4 * answers
        for name in names or [_BY_LETTERS[function.__name__.replace("_", "")]]:

            def call(cl: Driver, words: Sequence[int], name: str = name) -> int:
                rest, status, result = [*words[:count]][::-1], 0, 0
                try:
                    found = function(cl, *[_read(cl, kind, rest, name) for kind in kinds])
                    if answers:
                        reply(cl, found, *rest[::-1])
                    else:
                        result = found.handle if isinstance(found, Object) else found or 0
                except Refused as refusal:
                    status, result = refusal.status, refusal.result
                    _report(cl, name, refusal)
                except MemoryError:
                    status = Status.OUT_OF_HOST_MEMORY
                if creates:
                    cl.client.store(words[count - 1], "i", status)
                return result if creates else (status or result) % 2**64

            ENTRIES[name] = Entry(count, call)
        return function

    return register


def _report(cl: Driver, name: str, refusal: Refused) -> None:
    """A command that is refused leaves work undone, so that is a finding whatever the reason."""
    if refusal.text:
        kind = refusal.kind or ("invalid_call" if name.startswith("Enqueue") else "")
        text = f"cl{name} fails with CL_{refusal.status.name}: {refusal.text}"
        cl.executor.found(Mistake(kind, text, may_recover=name.startswith("Create")))


def lacking(status: Status, error_at: int | None, *names: str) -> None:
    """Makes functions that only refuse. One that creates something has its error in the parameter `error_at`."""

    def call(cl: Driver, words: Sequence[int]) -> int:
        if error_at is None:
            return status % 2**64
        cl.client.store(words[error_at], "i", status)
        return 0

    ENTRIES.update(dict.fromkeys(names, Entry(0 if error_at is None else error_at + 1, call)))


def answer(cl: Driver, number: int, words: Sequence[int]) -> int:
    """Makes a host's call, and then the callbacks that it has brought about."""
    with cl.lock:
        result = ENTRIES[NAMES[number]].call(cl, words)
        due, cl.due = cl.due, []
    while due:
        function, *arguments = due.pop(0)
        if function:
            cl.client.call(function, *arguments)
        else:
            with cl.lock:
                cl.called_back(*arguments)
                due, cl.due = due + cl.due, []
    return result
