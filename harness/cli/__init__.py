"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import atexit
import gc
import os
import sys

from pitchspec.device.system.machine import tune_process
from pitchspec.harness.runs.interrupts import catch_interrupts, defer_interrupts

from .streams import guard_streams

_REPORTING = ("run", "check", "audit", "sanitize")
"""The commands that catch interrupts themselves, once they know which reports to write."""


def main() -> None:
    (defer_interrupts if sys.argv[1:2] and sys.argv[1] in _REPORTING else catch_interrupts)()
    if "--" not in sys.argv and "sanitize" not in sys.argv[1:2]:  # A user's command gets the environment as it is.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads spin on the cores that the workers need.
    atexit.register(gc.freeze)  # Collecting the imports at exit would take a fifth of a quick command's time.
    tune_process()
    output = guard_streams()
    status = _run()
    sys.stdout.flush()
    if output.lost:
        print(f"error: cannot write to standard output: {output.lost.strerror}", file=sys.stderr)
    sys.exit(status or (2 if output.lost else 0))


def _run() -> int | str | None:
    import traceback

    from pitchspec.device.errors import CannotCheck
    from pitchspec.reference import SpecError

    from .commands import app

    try:
        app(prog_name="pitchspec")
    except SystemExit as end:
        return end.code
    except (CannotCheck, SpecError) as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    return 2  # A defect of ours must not pass for a fault in the kernel, which is 1.
