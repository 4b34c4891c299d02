"""The functions of images and samplers."""

import re

from pitchspec.device.errors import Unsupported
from pitchspec.device.sanitizer.ir import Value, shape, vector_of
from pitchspec.device.sanitizer.writer import Writer, constant, zero

from .expansions import BuiltInCall, expands, kind_of


def coordinates(out: Writer, call: BuiltInCall, given: Value) -> list[Value]:
    if not re.match(r"\d+ocl_image(1d|1d_buffer|2d)_(ro|wo|rw)", call.symbol.rest):
        raise Unsupported(f"it gives {call.symbol.name} a kind of image that the sanitizer lacks")
    x, *y = out.components(given)
    return [x, *(y or [constant("float", 0.5) if x.type == "float" else zero("i32")])]


@expands("__translate_sampler_initializer")
def _sampler(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return out.cast("inttoptr", call.operands[0], "ptr")


@expands("read_image(f|h|i|ui)")
def _read_image(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    image, *sampler, place = call.operands
    x, y = coordinates(out, call, place)
    scalar = "float" if name[1] in "fh" else "i32"
    settings = out.cast("ptrtoint", sampler[0], "i32") if sampler else 0, kind_of(scalar, name[1] == "i")
    out.call("void", "sample" if x.type == "float" else "read_pixel", x, y, image, *settings, out.site())
    return out.cast("fptrunc", out.take(vector_of(4, scalar)), shape(call.returns)[1])


@expands("write_image(f|h|i|ui)")
def _write_image(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    place, scalar = coordinates(out, call, call.operands[1]), "float" if name[1] in "fh" else "i32"
    out.give(out.cast("fpext", call.operands[2], scalar))
    out.call("void", "write_pixel", *place, call.operands[0], kind_of(scalar, name[1] == "i"), out.site())


@expands("get_image_(width|height|dim|channel_data_type|channel_order)")
def _image_property(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    if call.returns not in ("i32", "<2 x i32>"):
        raise Unsupported("it takes a 3-D image, which the sanitizer lacks")
    numbers = {"width": [0], "height": [1], "dim": [0, 1], "channel_data_type": [2], "channel_order": [3]}[name[1]]
    return out.vector([out.call("i32", "image_property", call.operands[0], number, pure=True) for number in numbers])
