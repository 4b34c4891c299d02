"""Standard output and error that never raise, so that their state changes no report and no verdict."""

import errno
import io
import os
import sys
from typing import Any


class Sink(io.FileIO):
    """Drops what it cannot write."""

    lost: OSError | None = None
    """Why output was lost, unless its reader just left, as `head` does."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.lost = self.lost if error.errno in (errno.EPIPE, errno.EIO) else error
            return len(data)


def guard_streams() -> Sink:
    """Returns what is beneath standard output."""
    # A closed descriptor would be given to the next file that is opened, and the workers would print into that.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sinks = [Sink(number, "w", closefd=False) for number in (1, 2)]
    encoding = getattr(sys.stdout, "encoding", None)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(sink), encoding, "backslashreplace", line_buffering=True) for sink in sinks
    )
    return sinks[0]
