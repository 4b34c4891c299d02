"""Adds a routine to the audit of ggml: `pitchspec audit ggml_cube.py path/to/llama.cpp --op cube`."""

from pitchspec.harness import Library, ggml_routine, op


@op("b, f, y, x", output="b, f, y, x")
def cube(x):
    return x * x * x


def build(graph, settings, x):
    return graph.mul(graph.sqr(x), x)  # graph.NAME calls ggml_NAME.


LIBRARY = Library(extends="ggml", routines=[ggml_routine("cube", cube, build, tensor_views="input0=none")])
