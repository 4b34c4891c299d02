from collections.abc import Iterator
from dataclasses import replace

from pitchspec.harness.ops import STANDARD_PREFIX
from pitchspec.harness.ops.standard.kernels import kernel_files
from pitchspec.harness.runs.tasks import Check

from .built_in import ONE_BUILD

_ONE_OF_EACH_FAMILY = ("gelu", "reduce_sum", "softmax", "max_pool", "pad", "quantize_linear", "attention")


def _check(suite: str, name: str, share: float, **header: str) -> Check:
    header["op"] = STANDARD_PREFIX + name
    return Check(path=kernel_files()[name], name=f"{suite}/{name}", header=header, share=share, detectors=ONE_BUILD)


def standard(seed: int) -> Iterator[Check]:
    """One standard op of each family."""
    for name in _ONE_OF_EACH_FAMILY:
        yield _check("standard", name, 0.04, **({"op_parameters": "attn_mask=1"} if name == "attention" else {}))


def every_standard_op(seed: int) -> Iterator[Check]:
    """All the standard ops, on more cases. Only if named, or with --all."""
    return (replace(_check("all_ops", name, 0.2), on_request=True) for name in kernel_files())
