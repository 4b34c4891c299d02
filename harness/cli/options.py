"""Flags that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pitchspec.harness.subjects.kernel.keys import KEYS

Command = Callable[..., None]

DEVICE_HELP = "Part of a device's name, or PLATFORM:DEVICE by number. By default PYOPENCL_CTX, or the best device."
Device = Annotated[str | None, Option(metavar="TEXT", help=DEVICE_HELP)]
Problems = Annotated[list[str] | None, Option("--problem", metavar="DESCRIPTOR", help="A benchdnn convolution.")]
Batches = Annotated[list[Path] | None, Option("--batch", metavar="FILE", help="A benchdnn batch file.")]

RUN_FLAGS: dict[str, Any] = {
    "device": Annotated[list[str] | None, Option(metavar="TEXT", help=f"{DEVICE_HELP} May be repeated.")],
    "examples": Annotated[int | None, Option(metavar="N", help="Cases for each kernel; a suite's get a share. [1000]")],
    "seed": Annotated[int | None, Option(metavar="N", help="The same seed gives the same cases. [0]")],
    "case": Annotated[str | None, Option(metavar="LINE", help="Run this one case.")],
    "large": Annotated[bool | None, Option("--large", help="Add tensors past 2^24 elements.")],
    "keep_going": Annotated[bool | None, Option("--keep-going", help="After a fault, look for different ones.")],
    "require": Annotated[list[str] | None, Option(metavar="DETECTOR", help="Exit 2 if this detector cannot run.")],
    "strict": Annotated[bool | None, Option("--strict", help="Exit 2 if a check has a limitation.")],
    "allow": Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A limitation that --strict accepts, or a file or kernel that an audit may leave unchecked.",
        ),
    ],
    "known_failures": Annotated[Path | None, Option(metavar="FILE", help="Cases that are expected to fail.")],
    "shapes_from": Annotated[list[Path] | None, Option(metavar="MODEL.onnx", help="Add this model's layers as cases.")],
    "dims": Annotated[list[str] | None, Option(metavar="NAME=N,...", help="Sizes for a model's named dimensions.")],
    "jobs": Annotated[
        int | None, Option(metavar="N", help="Check so many kernels at once. [1; for audit, the cores, up to 8]")
    ],
    "time_budget": Annotated[float | None, Option(metavar="SECONDS", help="Share this time among the kernels.")],
    "shard": Annotated[str | None, Option(metavar="I/N", help="Do the Ith of N shares of the work.")],
    "json": Annotated[Path | None, Option(metavar="FILE", help="Write a JSON report.")],
    "junit": Annotated[Path | None, Option(metavar="FILE", help="Write a JUnit XML report.")],
    "html": Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.")],
}
_REPEATED = {"defines": "-D", "include": "-I"}
_HEADER_FLAGS: dict[str, Any] = {
    **{key: Annotated[list[str] | None, Option(metavar="TEXT", help=text)] for key, text in KEYS.items()},
    **{
        f"one_{key}": Annotated[list[str] | None, Option(flag, metavar="TEXT", help=f"One item of --{key}.")]
        for key, flag in _REPEATED.items()
    },
}


def _gathering(
    name: str, flags: Mapping[str, Any], tidy: Callable[[dict[str, Any]], Any]
) -> Callable[[Command], Command]:
    """Give a command the flags, gathered into its one parameter `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            found = {flag: value for flag in flags if (value := given.pop(flag)) is not None and value != []}
            command(**given, **{name: tidy(found)})

        keyword = inspect.Parameter.KEYWORD_ONLY
        own = [p.replace(kind=keyword) for p in inspect.signature(command).parameters.values() if p.name != name]
        added = [inspect.Parameter(flag, keyword, default=None, annotation=kind) for flag, kind in flags.items()]
        gathered.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return gathered

    return decorate


def _as_header(flags: dict[str, Any]) -> dict[str, object]:
    from pitchspec.harness.subjects.kernel.header import split_items

    joined = dict.fromkeys(("op_parameters", "layouts", "dtypes", "options", "features", "defines"), " ") | {
        "include": ","
    }
    header = {
        key: joined[key].join(texts) if key in joined else texts[-1] for key, texts in flags.items() if key in KEYS
    }
    if len(conditions := flags.get("precondition", ())) > 1:
        stated = [f"({text})" for text in conditions if text.strip().lower() != "none"]
        header["precondition"] = " && ".join(stated) or "none"
    lists = {
        key: split_items(header.get(key, ""), joined[key] + ",") + flags[f"one_{key}"]
        for key in _REPEATED
        if f"one_{key}" in flags
    }
    return {**header, **lists}


with_run_flags = _gathering("flags", RUN_FLAGS, dict)
with_report_flags = _gathering("flags", {name: RUN_FLAGS[name] for name in ("json", "junit", "html")}, dict)
with_header_flags = _gathering("header", _HEADER_FLAGS, _as_header)
