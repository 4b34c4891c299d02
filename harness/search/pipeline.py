"""Three steps at once: some cases are built, while earlier ones run, while yet earlier ones are judged."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.model.plan import Plan

Batch = Sequence[Plan]


def batches(plans: Iterator[Plan], most: int) -> Iterator[Batch]:
    """Batches grow, since builds and launches are cheaper together but the first case may already fail."""
    sizes = itertools.chain((1, 4, 16), itertools.repeat(most))
    return itertools.takewhile(bool, (list(itertools.islice(plans, min(size, most))) for size in sizes))


def pipelined(drawn: Iterable[Batch], executor: Executor, timeout: float, may_stop: bool) -> Iterator[Plan]:
    """Yields each case in its turn. If the caller `may_stop` short, none is launched ahead, lest it go unjudged."""
    drawn = _one_ahead(drawn, executor.prepare)
    drawn = drawn if may_stop else _one_ahead(drawn, lambda batch: executor.start(batch, timeout))
    return itertools.chain.from_iterable(drawn)


def _one_ahead(drawn: Iterable[Batch], begin: Callable[[Batch], None]) -> Iterator[Batch]:
    waiting: Batch = []
    try:
        for batch in drawn:
            begin(batch)
            if waiting:
                yield waiting
            waiting = batch
    except Exception:
        if waiting:  # Its faults come before any trouble with a later batch.
            yield waiting
        raise
    if waiting:
        yield waiting
