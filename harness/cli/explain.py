"""`pitchspec explain`: which kernel upstream's host code would run for a problem, and how."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pitchspec.device.errors import CannotCheck

from .layout import print_columns

_PROBLEMS = "A benchdnn descriptor such as mb1ic64ih14oc128kh1, or gather:2x3x4x5:f=7, or reverse:2x3x4x5:b,y."


def explain(
    problems: Annotated[list[str] | None, Argument(metavar="PROBLEM", help=_PROBLEMS)] = None,
    problem: Annotated[list[str] | None, Option(metavar="TEXT", help="A problem, as for run and check.")] = None,
    batch: Annotated[list[Path] | None, Option(metavar="FILE", help="A benchdnn batch file.")] = None,
    layout: Annotated[str, Option(metavar="NAME", help="The layout of input and output.")] = "bfyx",
    dtype: Annotated[str, Option("--type", metavar="TYPE", help="The element type.")] = "f32",
    compute_units: Annotated[int, Option(metavar="N", help="The device's compute units.")] = 24,
    sub_groups: Annotated[bool, Option(help="Whether the device has sub-groups.")] = True,
    upstream: Annotated[bool, Option("--upstream", help="Read and validate as upstream does, errata and all.")] = False,
    tensors: Annotated[bool, Option("--tensors", help="List each tensor's constants too.")] = False,
    device: Annotated[str | None, Option(metavar="TEXT", help="Also name this device's tuned kernel.")] = None,
) -> None:
    """Say which kernel is chosen for a problem. It gives the grid, the constants, and why the others lose."""
    from pitchspec.device.worker.backend import Worker
    from pitchspec.reference.selection import Hardware, read_batch

    from .explanation import Explainer

    texts = [text.strip() for text in (*(problems or ()), *(problem or ()))]
    if not texts and not batch:
        raise CannotCheck(f"name a problem, or a file of them with --batch. {_PROBLEMS}")
    with Worker(device) as worker:
        opened = None if device is None else worker.device
    explainer = Explainer(layout, dtype.lower(), Hardware(compute_units, sub_groups), upstream, tensors, opened)
    # Everything is worked out before anything is printed, so that bad input gives an error and nothing else.
    sections = [[("problem", text), *explainer.text(text)] for text in texts]
    for layers, skipped in map(read_batch, batch or ()):
        for found, repeats, origin in layers:
            title = f"{found.name} ({origin})" + (f", {repeats} times" if repeats > 1 else "")
            sections.append([("problem", title), *explainer.convolution(found)])
        sections += [[("problem", f"{text} ({origin})"), ("skipped", why)] for text, why, origin in skipped]
    print_columns([row for section in sections for row in (("", ""), *section)][1:])
