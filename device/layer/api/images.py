"""The making of images, and the places of their pixels."""

import math
import struct

from pitchspec.device.images import FORMATS, Image, ImageType, Order, pixel_bytes

from ..allocation import Box
from ..driver import Driver
from ..mistakes import Status, require, within_limit
from ..objects import Context, Memory
from .buffers import USES_HOST, check_flags, inherited, new_memory, require_no_properties
from .calls import Answer, Answers, Uint, entry, u32

_DESCRIPTION = struct.Struct("I6Q2IQ")
_ORDERS, _TYPES = range(0x10B0, 0x10C4), range(0x10D0, 0x10E1)
_AXES = ("width", "height", "depth")


def given_pitches(
    kind: ImageType, extents: tuple[int, ...], row: int, layer: int, otherwise: Status
) -> tuple[int, int]:
    """Gives the bytes between the rows and the slices of pixels in the host's memory, where a pitch may be 0."""
    row = row or extents[0]
    rows = 1 if kind.axes == 1 else extents[1]
    require(row >= extents[0] and (not layer or layer >= row * rows), otherwise, "a pitch is too small", "invalid_call")
    if kind == ImageType.image1d_array_t:
        return layer or row, (layer or row) * extents[1]
    return row, layer or row * rows


def _limits(cl: Driver, kind: ImageType) -> list[tuple[str, int]]:
    gpu = cl.gpu
    sides = [gpu.image_buffer] if kind == ImageType.image1d_buffer_t else gpu.image_3d if kind.axes == 3 else None
    limits = zip(_AXES, sides or [gpu.image_2d] * kind.axes, strict=False)
    return [*limits, *[("number of layers", gpu.image_layers)] * kind.is_array]


def _image(cl: Driver, context: Context, flags: int, form: int, described: tuple[int, ...], host: int) -> Memory:
    code, *sides, layers, row, layer, levels, samples, handle = described
    order, channel_type = struct.unpack("2I", cl.client.read(form, 8)) if form else (0, 0)
    require(
        order in _ORDERS and channel_type in _TYPES, Status.INVALID_IMAGE_FORMAT_DESCRIPTOR, "it is given no format"
    )
    invalid = Status.INVALID_IMAGE_DESCRIPTOR
    require(code in list(ImageType) and not levels and not samples, invalid, "it is no such image", "invalid_call")
    kind, buffer = ImageType(code), cl.find(handle, Memory, invalid) if handle else None
    may_have = kind == ImageType.image2d_t and "cl_khr_image2d_from_buffer" in cl.gpu.extensions
    is_fit = not (buffer and buffer.image) and (bool(buffer) == (kind == ImageType.image1d_buffer_t) or may_have)
    require(is_fit, invalid, f"an {kind.name} cannot be made of what it is given", "invalid_call")
    check_flags(flags, host)
    width, height, depth = (*sides[: kind.axes], *[layers] * kind.is_array, 1, 1)[:3]
    require(width * height * depth, Status.INVALID_IMAGE_SIZE, "it has no pixel")
    for extent, (axis, most) in zip((width, height, depth), _limits(cl, kind), strict=False):
        within_limit(extent, most, Status.INVALID_IMAGE_SIZE, f"the {axis} of its {kind.name}")
    require((order, channel_type) in FORMATS, Status.IMAGE_FORMAT_NOT_SUPPORTED, "the stand-in lacks its format")
    pixel = pixel_bytes(Order(order), channel_type)
    extents, layer = (pixel * width, height, depth), layer if kind.is_array or kind.axes == 3 else 0
    require(host or buffer or not (row or layer), invalid, "it has a pitch, but no host pointer", "invalid_call")
    require(not row % pixel, invalid, "its row pitch is no whole number of pixels", "invalid_call")
    given = Box(host, extents, given_pitches(kind, extents, row, layer, invalid))
    pitches = given.pitches if buffer or flags & USES_HOST else (extents[0], extents[0] * height)
    if buffer:
        memory = _over(
            cl,
            buffer,
            inherited(flags, buffer),
            given,
            pixel * (cl.gpu.image_alignment if row and kind.axes == 2 else 1),
        )
    else:
        size = max(math.prod(extents), pitches[1] * depth)
        within_limit(size, cl.gpu.max_allocation, Status.INVALID_IMAGE_SIZE, "its size in bytes")
        memory = new_memory(cl, context, flags, size, host)
    memory.image = Image(kind, Order(order), channel_type, (width, height, depth), (pixel, pitches[0], pitches[1]))
    if host and cl.executor.moves_data:
        cl.loans.fetch(given, memory.allocation.to_write(Box(0, extents, pitches)))
    return memory


def _over(cl: Driver, buffer: Memory, flags: int, pixels: Box, alignment: int) -> Memory:
    words = f"its row pitch is {pixels.pitches[0]}, but the GPU takes a multiple of {alignment}"
    require(not pixels.pitches[0] % alignment, Status.INVALID_IMAGE_FORMAT_DESCRIPTOR, words, "past_device_limit")
    size = pixels.pitches[1]
    words = f"its pixels take {size} bytes of a buffer of {buffer.size}"
    require(size <= buffer.size, Status.INVALID_IMAGE_SIZE, words, "invalid_call")
    return cl.added(Memory(buffer.context, buffer.allocation, flags, size, buffer.start, buffer), buffer)


@entry(creates=True)
def create_image(cl: Driver, context: Context, flags: int, form: int, description: int, host: int) -> Memory:
    require(description, Status.INVALID_IMAGE_DESCRIPTOR, "it is given no description")
    return _image(cl, context, flags, form, _DESCRIPTION.unpack(cl.client.read(description, _DESCRIPTION.size)), host)


@entry(creates=True)
def create_image_with_properties(
    cl: Driver, context: Context, address: int, flags: int, form: int, description: int, host: int
) -> Memory:
    properties = require_no_properties(cl, address)
    image = create_image(cl, context, flags, form, description, host)
    image.properties = properties
    return image


@entry(creates=True)
def create_image_2d(cl: Driver, context: Context, flags: int, form: int, x: int, y: int, row: int, host: int) -> Memory:
    return _image(cl, context, flags, form, (ImageType.image2d_t, x, y, 0, 0, row, 0, 0, 0, 0), host)


@entry(creates=True)
def create_image_3d(
    cl: Driver, context: Context, flags: int, form: int, x: int, y: int, z: int, row: int, layer: int, host: int
) -> Memory:
    return _image(cl, context, flags, form, (ImageType.image3d_t, x, y, z, 0, row, layer, 0, 0, 0), host)


@entry()
def get_supported_image_formats(
    cl: Driver, _: Context, flags: int, kind: Uint, room: Uint, out: int, count_out: int
) -> None:
    require(kind in map(int, ImageType) and (room or not out), Status.INVALID_VALUE, "it is given no type, or no room")
    if out:
        cl.client.write(out, b"".join(u32(*each) for each in FORMATS[:room]))
    cl.client.store(count_out, "I", len(FORMATS))


def image_of(memory: Memory) -> Image:
    require(memory.image, Status.INVALID_MEM_OBJECT, "it is given a buffer, where it takes an image")
    assert memory.image
    return memory.image


def api_pitches(image: Image) -> tuple[int, int]:
    """Gives the row pitch and the slice pitch as a host is told them."""
    _, row, layer = image.pitches
    return row, row if image.type == ImageType.image1d_array_t else layer * (image.type.axes + image.type.is_array == 3)


@entry(answers=True)
def get_image_info(cl: Driver, memory: Memory) -> Answers:
    image = image_of(memory)
    axes, extents = image.type.axes, image.extents
    sides = (*extents[:axes], 0, 0)[:3]
    answers: tuple[Answer, ...] = u32(image.order, image.channel_type), image.pitches[0], *api_pitches(image), *sides
    return dict(
        enumerate((*answers, extents[axes] if image.type.is_array else 0, memory.parent, u32(0), u32(0)), 0x1110)
    )


def pixels_of(cl: Driver, memory: Memory, origin: int, region: int) -> Box:
    """Gives the place in its allocation of a region of an image."""
    image = image_of(memory)
    require(origin and region, Status.INVALID_VALUE, "it is given no origin or no region")
    first, (width, height, depth) = cl.client.words(origin, 3), cl.client.words(region, 3)
    ends = [start + count for start, count in zip(first, (width, height, depth), strict=True)]
    is_inside = width * height * depth and all(end <= most for end, most in zip(ends, image.extents, strict=True))
    require(is_inside, Status.INVALID_VALUE, f"its region is empty, or ends at {ends} of {[*image.extents]}")
    start = memory.start + sum(index * pitch for index, pitch in zip(first, image.pitches, strict=True))
    return Box(start, (width * image.pitches[0], height, depth), image.pitches[1:])
