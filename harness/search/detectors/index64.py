"""Offsets past 2^31, for a kernel with 64-bit indices."""

from collections.abc import Iterator

import psutil

from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector


def _cases(context: Context) -> Iterator[Plan]:
    device, memory = context.executor.launcher.device, psutil.virtual_memory().available
    for plan in growing.by_padding(context, 2**31):
        sizes = [tensor.span * tensor.element.bytes for tensor in plan.tensors.values()]
        if max(sizes) <= device.max_allocation and (device.kind != "cpu" or sum(sizes) < 0.7 * memory):
            yield plan


DETECTOR = Detector(
    _cases,
    lambda examples: 6,
    order=120,
    applies=lambda context: context.subject.index_bits == 64,
    if_empty="no case past 2^31 elements fits both the kernel and the memory",
    is_extra=True,
    shares_builds=False,
    grows=True,
)
