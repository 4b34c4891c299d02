"""Events, and how any command takes its place in a queue."""

from collections.abc import Callable, Sequence
from enum import IntEnum, auto

from ..driver import Driver
from ..mistakes import Refused, Status, require
from ..objects import COMPLETE, QUEUED, SUBMITTED, Context, Event, InContext, Queue
from ..ordering import Running
from .calls import Answers, Uint, Waits, entry, events_in, u32
from .contexts import references
from .devices import OUT_OF_ORDER, PROFILING


class Command(IntEnum):
    ndrange_kernel = 0x11F0
    task = auto()
    read_buffer = 0x11F3
    write_buffer = auto()
    copy_buffer = auto()
    read_image = auto()
    write_image = auto()
    copy_image = auto()
    copy_image_to_buffer = auto()
    copy_buffer_to_image = auto()
    map_buffer = auto()
    map_image = auto()
    unmap_mem_object = auto()
    marker = auto()
    read_buffer_rect = 0x1201
    write_buffer_rect = auto()
    copy_buffer_rect = auto()
    user = auto()
    barrier = auto()
    migrate_mem_objects = auto()
    fill_buffer = auto()
    fill_image = auto()


def enqueue(
    cl: Driver,
    queue: Queue,
    command: Command,
    waits: Waits,
    uses: Sequence[InContext] = (),
    run: Callable[[Running], None] = lambda _: None,
    blocks: int = False,
) -> Event:
    """The objects that a command `uses` live until it has ended."""
    is_one = all(each.context is queue.context for each in (*uses, *waits.events))
    require(is_one, Status.INVALID_CONTEXT, "its queue and another of its objects are of different contexts")
    event = Event(queue.context, queue, command, QUEUED)
    if waits.out:
        cl.client.store(waits.out, "Q", cl.added(event, queue).handle)
    behind = [queue.barrier] if queue.barrier else []
    if command in (Command.marker, Command.barrier) and not waits.events:
        behind, event.past = [*behind, *queue.waiting], queue.done
    if command == Command.barrier or not queue.flags & OUT_OF_ORDER:
        queue.barrier = event
    held = cl.hold([*uses, event if waits.out else queue])
    event.followers.append(lambda: cl.let_go(held))
    is_run = cl.executor.moves_data or command in (Command.ndrange_kernel, Command.task)
    cl.submit(event, waits.events, behind, run if is_run else lambda _: None, waits.function)
    if blocks:
        _wait(cl, [event])
    return event


def _wait(cl: Driver, events: Sequence[Event]) -> None:
    cl.wait(events)
    require(all(event.status == COMPLETE for event in events), Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)


def _listed(cl: Driver, count: int, address: int) -> list[Event]:
    require(count and address, Status.INVALID_VALUE)
    return events_in(cl, count, address, Status.INVALID_EVENT)


@entry()
def wait_for_events(cl: Driver, count: Uint, address: int) -> None:
    events = _listed(cl, count, address)
    require(len({event.context for event in events}) == 1, Status.INVALID_CONTEXT, "its events have different contexts")
    _wait(cl, events)


@entry()
def flush(cl: Driver, _: Queue) -> None: ...


@entry()
def finish(cl: Driver, queue: Queue) -> None:
    cl.finish(queue)


@entry()
def enqueue_marker_with_wait_list(cl: Driver, queue: Queue, waits: Waits) -> None:
    enqueue(cl, queue, Command.marker, waits)


@entry()
def enqueue_barrier_with_wait_list(cl: Driver, queue: Queue, waits: Waits) -> None:
    enqueue(cl, queue, Command.barrier, waits)


@entry()
def enqueue_marker(cl: Driver, queue: Queue, out: int) -> None:
    require(out, Status.INVALID_VALUE, "it is given no room for its event")
    enqueue(cl, queue, Command.marker, Waits([], out, "clEnqueueMarker"))


@entry()
def enqueue_barrier(cl: Driver, queue: Queue) -> None:
    enqueue(cl, queue, Command.barrier, Waits([], 0, "clEnqueueBarrier"))


@entry()
def enqueue_wait_for_events(cl: Driver, queue: Queue, count: Uint, address: int) -> None:
    enqueue(cl, queue, Command.barrier, Waits(_listed(cl, count, address), 0, "clEnqueueWaitForEvents"))


@entry(creates=True)
def create_user_event(cl: Driver, context: Context) -> Event:
    return cl.added(Event(context, None, Command.user, SUBMITTED))


@entry()
def set_user_event_status(cl: Driver, event: Event, status: Uint) -> None:
    require(not event.queue, Status.INVALID_EVENT, "its event is a command's")
    require(not 0 < status < 2**31, Status.INVALID_VALUE, "its status is neither CL_COMPLETE nor an error")
    require(event.status > COMPLETE, Status.INVALID_OPERATION, "its event has a status already")
    event.status, event.past = status and status - 2**32, cl.known
    cl.ended(event)


@entry()
def set_event_callback(cl: Driver, event: Event, status: Uint, function: int, data: int) -> None:
    require(function and status <= SUBMITTED, Status.INVALID_VALUE, "it is given no callback, or an unknown status")
    event.callbacks.append((status, function, data))
    cl.call_back(event)


@entry(answers=True)
def get_event_info(cl: Driver, event: Event) -> Answers:
    def status() -> bytes:
        if event.status <= COMPLETE:
            cl.learn(event.past)
        return u32(event.status)

    return dict(enumerate((event.queue, u32(event.type), references(event), status, event.context), 0x11D0))


@entry(answers=True)
def get_event_profiling_info(cl: Driver, event: Event) -> Answers:
    if not (event.queue and event.queue.flags & PROFILING and event.status == COMPLETE):
        raise Refused(Status.PROFILING_INFO_NOT_AVAILABLE)
    return dict(enumerate(event.times, 0x1280))
