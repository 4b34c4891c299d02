"""Builds and launches a source with no harness around it."""

from pathlib import Path
from typing import NamedTuple

from pitchspec.device.build.builder import Builder
from pitchspec.device.build.request import Build, Request
from pitchspec.device.build.template import Template
from pitchspec.device.emulate.groups import is_uniform
from pitchspec.device.images import Image
from pitchspec.device.launch import Buffer, Launch
from pitchspec.device.source.files import load_source


class Launched(NamedTuple):
    arrays: list
    reports: list
    log: str
    build: Build


def launched(
    worker,
    text,
    arrays,
    global_size=(1,),
    local_size=None,
    *,
    lanes=None,
    options=(),
    entry=None,
    given=None,
    images=None,
    quick=False,
):
    """The kernel is given the arrays, and `given` as its constants. `images` has the shapes of those that are such."""
    images = images or {}
    source = load_source([(Path("k.cl"), text)])
    builder = Builder(worker, Template(source, lanes=lanes), options, entry, quick)
    build = builder.get(Request(given or {}, local_size, non_uniform=not is_uniform(global_size, local_size)))
    buffers = [
        Buffer(array.ravel(), image=Image.dense(array.dtype, *images[place]) if place in images else None)
        for place, array in enumerate(arrays)
    ]
    launch = Launch(buffers, build.calls(given or {}, buffers, list(range(len(arrays))), global_size, local_size))
    outcome = worker.launch(launch, 60)
    after = [old if new is None else new.reshape(old.shape) for old, new in zip(arrays, outcome.buffers, strict=False)]
    return Launched(after, outcome.reports, outcome.log, build)
