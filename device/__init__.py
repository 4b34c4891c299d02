"""How kernels run: OpenCL sources, JIT constants, devices and the worker process. Nothing here is public."""
