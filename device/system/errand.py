"""Runs one long job, such as a build or a download, in a process that can be ended with all that it has started."""

import math
import os
from collections.abc import Callable
from contextlib import closing

from pitchspec.device.errors import CannotCheck, Crash, Killed

from .child import Child
from .serving import serve


def run_apart(what: str, job: Callable[[], None]) -> None:
    """Call `job`, which can be pickled. However we end, its processes and temporary files go too."""
    with closing(Child(__name__, lambda scratch: os.environ | {"TMPDIR": scratch}, logged=False)) as child:
        child.may_sleep = True  # It may wait for a network.
        try:
            error = child.ask(job, math.inf)
        except (Crash, Killed) as loss:
            cause = str(loss) or "it was killed; is the machine out of memory?"
            raise CannotCheck(f"{what} did not finish: {cause}") from None
    if error:
        raise error


def _answer(job: Callable[[], None]) -> Exception | None:
    try:
        job()
    except (CannotCheck, OSError) as error:
        return error
    return None


if __name__ == "__main__":
    serve(_answer)
