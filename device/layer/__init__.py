"""The layer between a library's host and OpenCL. It shows the host a GPU, and hands each launch to us."""
