import numpy as np

from pitchspec.harness import op


@op("b, f, y, x", "b, f, y, x", output="b, f, y, x")
def difference(a, b):
    return a - b


@op("rows, n", output="rows, n")
def shifted(x):
    return np.concatenate([x[:, :1], x[:, :-1]], axis=1)


@op("rows, n", output="rows")
def sums(x):
    return x.sum(axis=1)


@op("rows, n", "n", output="rows")
def products(weights, x):
    return weights @ x


@op("rows, n", output="rows, n")
def same(x):
    return x
