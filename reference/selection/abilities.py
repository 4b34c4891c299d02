"""Capability matching: a kernel supports a problem when it declares everything that the problem demands."""

from typing import NamedTuple

from ..errors import SpecError
from ..tensor import Tensor
from ..upstream import validation as lax
from .problems import Convolution, Hardware, IndexSelect


class Abilities(NamedTuple):
    """What a kernel declares."""

    types: tuple[str, ...]
    layouts: tuple[str, ...]
    flags: tuple[str, ...]
    needs_sub_groups: bool = False


def demanded_flags(problem: Convolution | IndexSelect, hardware: Hardware) -> list[str]:
    """The flags that a kernel must declare to support the problem."""
    tensors = (*problem.inputs, problem.output)
    cropped = isinstance(problem, Convolution) and max(problem.input_offset) > 0
    demands = {
        "batching": any(tensor.sizes["b"] > 1 for tensor in problem.inputs),
        "pitches": cropped or any(tensor.pitches != Tensor(tensor.layout, tensor.shape).pitches for tensor in tensors),
        "offset": cropped or any(tensor.offset() for tensor in tensors),
        "different types": any(tensor.dtype != problem.output.dtype for tensor in problem.inputs),
        "fp16 emulation": not hardware.fp16 and "f16" in _types(problem),
    }
    if isinstance(problem, Convolution):
        demands |= {
            "no bias": problem.bias == "none",
            "bias per feature": problem.bias == "per_feature",
            "bias per output": problem.bias == "per_output",
            "dilation": max(problem.dilation) > 1,
            "split": problem.split > 1,
            "grouped": problem.groups > 1 and not problem.merged,
            "depthwise": problem.merged,
        }
    return [flag for flag, demanded in demands.items() if demanded]


def check_support(
    abilities: Abilities, problem: Convolution | IndexSelect, hardware: Hardware, *, upstream: bool = False
) -> None:
    """Refuse a problem that demands more than the kernel declares, and say all that is missing."""
    layouts = [tensor.layout for tensor in problem.inputs]
    if upstream:
        layouts = lax.input_layouts_that_count(layouts, abilities.layouts)
    missing = [
        *(f"type {dtype}" for dtype in _types(problem) if dtype not in abilities.types),
        *(f"layout {layout}" for layout in (*layouts, problem.output.layout) if layout not in abilities.layouts),
        *(flag for flag in demanded_flags(problem, hardware) if flag not in abilities.flags),
    ]
    reasons = [f"it does not declare {', '.join(dict.fromkeys(missing))}"] if missing else []
    if abilities.needs_sub_groups and not hardware.sub_groups:
        reasons.append("it needs sub-groups, which the device lacks")
    if reasons:
        raise SpecError("choice.abilities", ", and ".join(reasons))


def _types(problem: Convolution | IndexSelect) -> list[str]:
    weights = [problem.weights] if isinstance(problem, Convolution) else []
    return [tensor.dtype for tensor in (*problem.inputs, problem.output, *weights)]
