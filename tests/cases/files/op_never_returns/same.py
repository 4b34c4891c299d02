from pitchspec.harness import op


@op("b, f, y, x", output="b, f, y, x")
def same(x):
    n = 3
    while n != 0:
        n = n * 2 % 7
    return x
