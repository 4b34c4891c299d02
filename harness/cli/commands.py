"""The commands."""

import importlib
from typing import Annotated

import typer

from .sections import COMMANDS, Sectioned, SectionedGroup

app = typer.Typer(
    cls=SectionedGroup,
    help="Find faults in OpenCL kernels, with no GPU: check a kernel, sanitize a program, or audit a library.",
    epilog="Exit status: 0 conforms, 1 a fault was found, 2 could not check.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pitchspec {version('pitchspec')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


for _name, _module in (pair for section in COMMANDS.values() for pair in section.items()):
    _settings = {"allow_interspersed_args": _name != "sanitize"}  # The flags after a command are its own.
    _function = getattr(importlib.import_module(f"{__package__}.{_module}"), _name)
    app.command(_name, cls=Sectioned, context_settings=_settings)(_function)
