"""Flags that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any

from typer import Option

from pitchspec.harness.model.settings import DEVICE_HELP, Row, rows_for
from pitchspec.harness.subjects.header.keys import KEYS

Command = Callable[..., None]

Device = Annotated[str | None, Option(metavar="TEXT", help=DEVICE_HELP)]
Gpu = Annotated[
    str | None, Option(metavar="NAME", help="The stand-in GPU: one that `devices` lists, or a TOML file. [intel]")
]
Problems = Annotated[list[str] | None, Option("--problem", metavar="DESCRIPTOR", help="A benchdnn convolution.")]
Batches = Annotated[list[Path] | None, Option("--batch", metavar="FILE", help="A benchdnn batch file.")]


def _flag(row: Row) -> Any:
    """Gives the annotation of a flag whose value is None unless it is given."""
    option = Option(f"--{row.name.replace('_', '-')}", metavar=row.metavar or None, help=row.help)
    kind: Any = GenericAlias(list, row.kind) if row.is_list else row.kind
    return Annotated[kind | None, option]


_RUN_FLAGS = {row.name: _flag(row) for row in rows_for("flag")}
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
    if not flags:  # What follows is slow to import, and the workers have not started yet.
        return {}
    from pitchspec.harness.subjects.header.comments import split_items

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


def with_flags(*names: str) -> Callable[[Command], Command]:
    """Gives a command these settings of a run as flags, or all of them, in its parameter `flags`."""
    return _gathering("flags", {name: _RUN_FLAGS[name] for name in names or _RUN_FLAGS}, dict)


with_header_flags = _gathering("header", _HEADER_FLAGS, _as_header)
