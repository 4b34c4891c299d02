from pitchspec.harness import op


@op("b, f, y, x", output="b, f, y, x")
def negate(x):
    return -x
