"""The worker process: it answers the requests of `worker.Worker`."""

from functools import partial
from typing import Any

import pyopencl as cl

from pitchspec.device.errors import CannotCheck, Crash, Unfit
from pitchspec.device.system.channel import answer_each
from pitchspec.device.system.machine import tune_process
from pitchspec.device.system.serving import serve

from .context import Runtime
from .discovery import list_devices


class Server:
    def answer(self, message: tuple[Any, ...]) -> object:
        request, *arguments = message
        try:
            if request == "list":
                return list_devices()
            if request == "open":
                self._runtime = Runtime(*arguments)
                return None
            return getattr(self._runtime, request)(*arguments)
        except (CannotCheck, Crash, Unfit) as error:
            return error
        except cl.Error as error:
            return CannotCheck(f"OpenCL failed: {error}")
        except MemoryError:
            return CannotCheck("the worker ran out of memory")
        except Exception as error:  # To die of it would look like a crash of the kernel's.
            return CannotCheck(f"the worker failed: {error!r}")


if __name__ == "__main__":
    tune_process()
    serve(partial(answer_each, Server().answer))
