"""The functions of OpenCL. Each is a Python function of the same name, whose annotations say how to read its words."""

from . import buffers, contexts, devices, events, images, kernels, launches, maps, programs, transfers  # noqa: F401
from .calls import ENTRIES, answer

__all__ = ["ENTRIES", "answer"]
