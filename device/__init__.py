"""How kernels run: OpenCL sources, JIT constants, devices and the worker process. Nothing here is public."""

from pathlib import Path

KERNEL_FOLDER = Path(__file__).parent / "kernels"
