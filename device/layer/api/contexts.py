"""Contexts, queues and samplers, and the counting of references to any object."""

from pitchspec.device.launch import Sampler

from ..driver import Driver
from ..mistakes import Refused, Status, require
from ..objects import Context, Device, Event, Kernel, Memory, Object, Platform, Program, Queue, SamplerObject
from .calls import Answer, Answers, Uint, entry, u32, u64
from .devices import OUT_OF_ORDER, PROFILING, require_gpu

_PLATFORM, _USER_SYNC, _QUEUE_PROPERTIES = 0x1084, 0x1085, 0x1093
_NORMALIZED, _ADDRESSING, _FILTER = range(0x1152, 0x1155)
_ADDRESSINGS, _FILTERS = range(0x1130, 0x1135), range(0x1140, 0x1142)
_COUNTED = {"Context": Context, "CommandQueue": Queue, "MemObject": Memory, "Sampler": SamplerObject}
_COUNTED |= {"Program": Program, "Kernel": Kernel, "Event": Event}


def _count_references(name: str, kind: type[Object]) -> None:
    @entry(f"Retain{name}")
    def retain(cl: Driver, handle: int) -> None:
        cl.find(handle, kind).references += 1

    @entry(f"Release{name}")
    def release(cl: Driver, handle: int) -> None:
        require(handle, kind.invalid)  # Hosts release what they never made, as they would free it.
        found = cl.find(handle, kind)
        require(found.references, kind.invalid, f"its {kind.noun} has been released", "released_object")
        found.references -= 1
        cl.collect(found)


for _name, _kind in _COUNTED.items():
    _count_references(_name, _kind)


def references(counted: Object) -> bytes:
    return u32(counted.references + counted.holds)


def settings_in(properties: tuple[int, ...], names: tuple[int, ...], otherwise: Status) -> dict[int, int]:
    settings = dict(zip(properties[::2], properties[1::2], strict=False))
    require(len(settings) == len(properties) // 2 and settings.keys() <= set(names), otherwise)
    return settings


def require_devices(cl: Driver, count: int, address: int) -> None:
    require(bool(count) == bool(address), Status.INVALID_VALUE, "a list of devices and its length do not agree")
    for handle in cl.client.words(address, count):
        cl.find(handle, Device)


def require_callback(function: int, data: int) -> None:
    require(function or not data, Status.INVALID_VALUE, "it is given data for a callback, but no callback")


def _context(cl: Driver, address: int, function: int, data: int) -> Context:
    settings = settings_in(
        properties := cl.client.properties(address), (_PLATFORM, _USER_SYNC), Status.INVALID_PROPERTY
    )
    cl.find(settings.get(_PLATFORM, cl.platform.handle), Platform)
    require(settings.get(_USER_SYNC, 0) in (0, 1), Status.INVALID_PROPERTY)
    require_callback(function, data)
    return Context(properties)


@entry(creates=True)
def create_context(cl: Driver, properties: int, count: Uint, devices: int, function: int, data: int) -> Context:
    context = _context(cl, properties, function, data)
    require(count, Status.INVALID_VALUE, "it is given no device")
    require_devices(cl, count, devices)
    return cl.added(context)


@entry(creates=True)
def create_context_from_type(cl: Driver, properties: int, kind: int, function: int, data: int) -> Context:
    context = _context(cl, properties, function, data)
    require_gpu(kind)
    return cl.added(context)


@entry(answers=True)
def get_context_info(cl: Driver, context: Context) -> Answers:
    return dict(enumerate((references(context), cl.device, u64(*context.properties), u32(1)), 0x1080))


def _when_destroyed(kept: Object, function: int, data: int) -> None:
    require(function, Status.INVALID_VALUE, "it is given no callback")
    kept.when_destroyed.append((function, kept.handle, data))


@entry()
def set_context_destructor_callback(cl: Driver, context: Context, function: int, data: int) -> None:
    _when_destroyed(context, function, data)


@entry()
def set_mem_object_destructor_callback(cl: Driver, memory: Memory, function: int, data: int) -> None:
    _when_destroyed(memory, function, data)


@entry(creates=True)
def create_command_queue(cl: Driver, context: Context, _: Device, flags: int) -> Queue:
    require(flags < 16, Status.INVALID_VALUE, "it is given unknown properties")
    require(not flags & ~(PROFILING | OUT_OF_ORDER * cl.gpu.out_of_order), Status.INVALID_QUEUE_PROPERTIES)
    context.is_concurrent |= context.has_queue or bool(flags & OUT_OF_ORDER)
    context.has_queue = True
    return cl.added(Queue(context, flags, ()))


@entry(creates=True)
def create_command_queue_with_properties(cl: Driver, context: Context, device: Device, address: int) -> Queue:
    properties = cl.client.properties(address)
    settings = settings_in(properties, (_QUEUE_PROPERTIES,), Status.INVALID_VALUE)
    queue = create_command_queue(cl, context, device, settings.get(_QUEUE_PROPERTIES, 0))
    queue.properties = properties
    return queue


@entry(answers=True)
def get_command_queue_info(cl: Driver, queue: Queue) -> Answers:
    on_device = Refused(Status.INVALID_COMMAND_QUEUE), None
    answers = queue.context, cl.device, references(queue), queue.flags, *on_device
    return {**dict(enumerate(answers, 0x1090)), 0x1098: u64(*queue.properties)}


@entry(creates=True)
def create_sampler(cl: Driver, context: Context, normalized: Uint, addressing: Uint, filtering: Uint) -> SamplerObject:
    is_known = normalized in (0, 1) and addressing in _ADDRESSINGS and filtering in _FILTERS
    require(is_known, Status.INVALID_VALUE, "it is given an unknown mode")
    return cl.added(SamplerObject(context, Sampler.of(bool(normalized), addressing, filtering)))


@entry(creates=True)
def create_sampler_with_properties(cl: Driver, context: Context, address: int) -> SamplerObject:
    settings = {_NORMALIZED: 1, _ADDRESSING: _ADDRESSINGS[2], _FILTER: _FILTERS[0]}
    settings |= settings_in(properties := cl.client.properties(address), (*settings,), Status.INVALID_VALUE)
    sampler = create_sampler(cl, context, *map(Uint, settings.values()))
    sampler.properties = properties
    return sampler


@entry(answers=True)
def get_sampler_info(cl: Driver, sampler: SamplerObject) -> Answers:
    answers: tuple[Answer, ...] = references(sampler), sampler.context, *map(u32, sampler.sampler.settings)
    return {**dict(enumerate(answers, 0x1150)), 0x1158: u64(*sampler.properties)}
