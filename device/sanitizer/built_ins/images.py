"""The functions of images and samplers."""

import re

from pitchspec.device.errors import Unsupported
from pitchspec.device.sanitizer.ir import Value, shape, vector_of
from pitchspec.device.sanitizer.writer import Writer, zero

from .expansions import BuiltInCall, expands, kind_of

_PROPERTIES = ("width", "height", "depth", "channel_data_type", "channel_order", "array_size")
"""In the runtime's order."""


def coordinates(out: Writer, call: BuiltInCall, given: Value) -> list[Value]:
    """Gives three, whatever the image's axes."""
    if not re.match(r"\d+ocl_image(1d|1d_buffer|1d_array|2d|2d_array|3d)_(ro|wo|rw)", call.symbol.rest):
        raise Unsupported(f"it gives {call.symbol.name} a kind of image that the sanitizer lacks")
    return [*out.components(given), *[zero(shape(given.type)[1])] * 2][:3]


@expands("__translate_sampler_initializer")
def _sampler(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return out.cast("inttoptr", call.operands[0], "ptr")


@expands("read_image(f|h|i|ui)")
def _read_image(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    image, *sampler, place = call.operands
    x, y, z = coordinates(out, call, place)
    scalar = "float" if name[1] in "fh" else "i32"
    settings = out.cast("ptrtoint", sampler[0], "i32") if sampler else 0, kind_of(scalar, name[1] == "i")
    out.call("void", "sample" if x.type == "float" else "read_pixel", x, y, z, image, *settings, out.site())
    if name[1] != "h":
        return out.take(vector_of(4, scalar))
    out.call("void", "convert_colour", 1)
    return out.cast("bitcast", out.resized(out.take(vector_of(4, "i32")), "i16"), "half")


@expands("write_image(f|h|i|ui)")
def _write_image(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    place, scalar = coordinates(out, call, call.operands[1]), "float" if name[1] in "fh" else "i32"
    if name[1] == "h":
        out.give(out.resized(out.cast("bitcast", call.operands[2], "i16"), "i32"))
        out.call("void", "convert_colour", 0)
    else:
        out.give(call.operands[2])
    out.call("void", "write_pixel", *place, call.operands[0], kind_of(scalar, name[1] == "i"), out.site())


@expands("get_image_(width|height|depth|channel_data_type|channel_order|array_size|dim)")
def _image_property(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    count, scalar = shape(call.returns)
    numbers = range(min(count, 3)) if name[1] == "dim" else [_PROPERTIES.index(name[1])]
    values = [out.call("i32", "image_property", call.operands[0], number, pure=True) for number in numbers]
    return out.resized(out.vector([*values, zero("i32")][:count]), scalar)
