"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import atexit
import gc
import importlib
import sys
import traceback

import typer

from pitchspec.harness.runs.interrupts import catch_interrupts

# Each command is the function of its own name in the module that is given here.
_COMMANDS = {
    "run": "checking",
    "check": "checking",
    "audit": "checking",
    "devices": "devices",
    "setup": "setup",
    "new": "new",
    "ops": "ops",
    "mutate": "mutate",
    "bench": "bench",
    "layout": "layout",
    "layouts": "layout",
    "explain": "explain",
    "compare": "reports",
    "merge": "reports",
    "export": "export",
}

app = typer.Typer(
    help="Check OpenCL kernels against an executable specification of clDNN's and oneDNN's layouts and ops.",
    epilog="Exit status: 0 conforms, 1 a fault was found, 2 could not check.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _module in _COMMANDS.items():
    app.command(_name)(getattr(importlib.import_module(f"{__name__}.{_module}"), _name))


def main() -> None:
    from pitchspec.device.errors import CannotCheck
    from pitchspec.reference import SpecError

    catch_interrupts()
    atexit.register(gc.freeze)  # Collecting the imports at exit would take a fifth of a quick command's time.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="pitchspec")
    except (CannotCheck, SpecError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(2)  # A defect of ours must not pass for a fault in the kernel, which is 1.
