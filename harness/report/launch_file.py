"""Turns one launch of a whole program into a C file."""

import shlex
from collections.abc import Iterator
from importlib.metadata import version
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.device.images import ImageType
from pitchspec.device.launch import Argument, Buffer, Local, Sampler
from pitchspec.device.layer.executable import joined, words_of
from pitchspec.device.layer.executor import Enqueued
from pitchspec.device.ranges import Ranges
from pitchspec.device.sanitizer.buffers import overlapping
from pitchspec.reference.elements import Array

from .rendering import c_string, render

MAX_BYTES = 2**24
_BLOCK_BYTES, _LINE_BYTES = 2**12, 32
_WRITE_ONLY, _READ_ONLY = 2, 4


class _Whole(NamedTuple):
    name: str
    size: int
    flags: int
    written: list[tuple[int, int, list[bytes]]]
    """The start, the size and the lines of each stretch that holds anything. Zeros have no lines."""


class _Part(NamedTuple):
    whole: int
    start: int
    size: int
    flags: int
    image: tuple[int, ...]
    """The format, and then the first fields of the description."""
    pitches: tuple[int, ...]
    """Those of the rows and slices that an image is filled from. A view of a buffer has none."""


def launch_file(launch: Enqueued) -> str:
    buffers, wholes, parts = launch.buffers, list[_Whole](), dict[int, _Part]()
    groups = [(len(span), members) for span, members in overlapping(buffers)]
    grouped = {number for _, members in groups for number in members}
    for size, members in [*groups, *((len(each.data), {n: 0}) for n, each in enumerate(buffers) if n not in grouped)]:
        data, shadow = np.zeros(size, np.uint8), np.zeros(size, np.uint8)
        for number, start in members.items():
            own = slice(start, start + len(buffers[number].data))
            unwritten = buffers[number].unwritten
            data[own], shadow[own] = buffers[number].data, 0 if unwritten is None else unwritten
            parts[number] = _part(len(wholes), start, buffers[number])
        flags = 0 if len(members) > 1 else parts[number].flags
        wholes.append(_Whole(" or ".join(map(launch.name_of, members)), size, flags, [*_stretches(data, shadow)]))
    if sum(size for whole in wholes for _, size, lines in whole.written if lines) > MAX_BYTES:
        raise CannotCheck(f"the launch's buffers hold more than the limit of {MAX_BYTES >> 20} MiB; use smaller data")
    text, options = joined(launch.units)
    return render(
        "launch.c.jinja",
        version=version("pitchspec"),
        launch=launch,
        text=launch.units[0].whole if len(launch.units) == 1 and "include" in text else text,
        options=shlex.join(words_of(options)).replace("'", '"'),
        wholes=wholes,
        parts=[parts[number] for number in range(len(buffers))],
        arguments=list(map(_argument, launch.arguments)),
        string=c_string,
    )


def _part(whole: int, start: int, buffer: Buffer) -> _Part:
    flags = _READ_ONLY * buffer.read_only | _WRITE_ONLY * buffer.write_only
    if not (image := buffer.image):
        return _Part(whole, start, len(buffer.data), flags, (), ())
    layers = image.extents[image.type.axes] if image.type.is_array else 0
    described = int(image.order), image.channel_type, int(image.type), *image.extents, layers
    pitches = () if image.type == ImageType.image1d_buffer_t else image.pitches[1:]
    return _Part(whole, start, len(buffer.data), flags, described, pitches)


def _stretches(data: Array, shadow: Array) -> Iterator[tuple[int, int, list[bytes]]]:
    for start, end in zip(*Ranges.of_mask(shadow == 0), strict=True):
        filled = np.maximum.reduceat(data[start:end], np.arange(0, end - start, _BLOCK_BYTES)) > 0
        edges = [0, *(np.flatnonzero(np.diff(filled)) + 1), len(filled)]
        for first, last in pairwise(edges):
            content = data[start:end][first * _BLOCK_BYTES : last * _BLOCK_BYTES]
            places = range(0, len(content) * int(filled[first]), _LINE_BYTES)
            yield (
                start + first * _BLOCK_BYTES,
                len(content),
                [content[at : at + _LINE_BYTES].tobytes() for at in places],
            )


def _argument(argument: Argument) -> tuple[int, str]:
    if isinstance(argument, Local):
        return argument.size, "NULL"
    if isinstance(argument, Sampler):
        return 8, "&(handle){{cl.CreateSampler(context, {:d}, {}, {}, &error)}}".format(*argument.settings)
    if isinstance(argument, np.generic):
        return argument.nbytes, c_string(argument.tobytes())
    return 8, "NULL" if argument is None else f"&part{argument}"
