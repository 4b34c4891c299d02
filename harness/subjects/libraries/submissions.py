"""Puts a launch that a library has enqueued in the launcher's terms."""

import shlex
from collections.abc import Iterator
from functools import partial

import numpy as np

from pitchspec.device.build.request import Build
from pitchspec.device.errors import Unfit
from pitchspec.device.launch import Argument, Buffer, Local
from pitchspec.device.layer.hooks import Enqueued
from pitchspec.harness.model.host import BadLaunch, KernelLaunch, Submission

from .interface import Installation, Library
from .sources import template_of


def submission_of(enqueued: Enqueued, library: Library, installation: Installation) -> Submission:
    name = library.kernel_name(enqueued.entry)
    if any(enqueued.offset):
        raise Unfit(f"{name} is launched with a global offset, which the stand-in lacks")
    template, options = (
        template_of(enqueued.text, enqueued.options, installation.kernels),
        shlex.split(enqueued.options),
    )
    grid = enqueued.global_size, enqueued.local_size
    launch = KernelLaunch(template, tuple(options), enqueued.entry, {**library.stand_in.macros}, *grid, name)
    return Submission([Buffer(content) for content in enqueued.buffers], [(launch, partial(_bound, enqueued))])


def _bound(enqueued: Enqueued, build: Build) -> list[Argument]:
    if len(enqueued.arguments) != len(build.parameters):
        counts = f"{len(build.parameters)} parameters, and is given {len(enqueued.arguments)}"
        raise BadLaunch("bad_argument", f"it has {counts}")
    return list(_arguments(enqueued, build))


def _arguments(enqueued: Enqueued, build: Build) -> Iterator[Argument]:
    for argument, parameter in zip(enqueued.arguments, build.parameters, strict=True):
        if parameter.type.startswith(("image", "sampler")):
            raise Unfit("it takes an image, which the stand-in lacks")
        if parameter.local:
            if argument == Local(0):
                raise BadLaunch("bad_argument", f"`{parameter.name}` is given 0 bytes of local memory")
            fits = isinstance(argument, Local)
        elif parameter.type.endswith("*"):
            if argument in (bytes(8), Local(8)):
                yield None
                continue
            fits = isinstance(argument, int)
        else:
            fits = isinstance(argument, bytes)
        if not fits:
            raise BadLaunch("bad_argument", f"`{parameter.type} {parameter.name}` is not given such a thing")
        yield np.void(argument) if isinstance(argument, bytes) else argument
