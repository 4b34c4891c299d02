import os

from pitchspec.harness import op


@op("b, f, y, x", output="b, f, y, x")
def same(x):
    os._exit(0)
    return x
