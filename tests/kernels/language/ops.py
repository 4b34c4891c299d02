import numpy as np

from pitchspec.harness import op


@op("rows, n", output="rows, 1")
def row_sum(x):
    return x.sum(axis=1, keepdims=True)


@op("rows, n", output="rows, n")
def twice(x):
    return 2 * x


@op("rows, 8 * n", output="rows, 8 * n")
def blocks_twice(x):
    return 2 * x


@op("rows, 4 * n", output="rows, n")
def squares(x):
    return (x.astype(np.int32).reshape(len(x), -1, 4) ** 2).sum(axis=2)
