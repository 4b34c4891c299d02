"""An OpenCL driver that shows a host a stand-in GPU, holds it to the API, and hands each launch to an executor."""
