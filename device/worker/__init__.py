"""The backend for OpenCL, which runs in worker processes."""
