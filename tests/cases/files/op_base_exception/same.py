import asyncio

from pitchspec.harness import op


@op("b, f, y, x", output="b, f, y, x")
def same(x):
    raise asyncio.CancelledError()
    return x
