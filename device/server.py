"""The worker process: it answers the requests of `worker.Worker` until its parent goes."""

import os
import resource
import shutil
import signal
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

import pyopencl as cl

from .discovery import list_devices
from .errors import CannotCheck, Crash, Unfit
from .runtime import Runtime


def _leave_with_parent(scratch: str) -> None:
    """Standard input closes however the parent ends, and this thread runs even while a kernel spins."""
    os.read(0, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)  # The group may hold a linker.


def serve(connection: Connection) -> None:
    runtime: Runtime | None = None
    while True:
        request, *arguments = connection.recv()
        answer: Any
        try:
            if request == "list":
                answer = list_devices()
            elif request == "open":
                runtime, answer = Runtime(*arguments), None
            else:
                answer = getattr(runtime, request)(*arguments)
        except (CannotCheck, Crash, Unfit) as error:
            answer = error
        except cl.Error as error:
            answer = CannotCheck(f"OpenCL failed: {error}")
        except MemoryError:
            answer = CannotCheck("the worker ran out of memory")
        except Exception as error:  # To die of it would look like a crash of the kernel's.
            answer = CannotCheck(f"the worker failed: {error!r}")
        connection.send(answer)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are routine here.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    watcher = threading.Thread(target=_leave_with_parent, args=[sys.argv[2]], daemon=True)
    watcher.start()
    try:
        serve(Connection(int(sys.argv[1])))
    except MemoryError:  # Half a message is in the pipe. End as the system ends a process that is out of memory.
        signal.raise_signal(signal.SIGKILL)
    except (EOFError, OSError):
        watcher.join()
