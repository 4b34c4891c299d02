"""What the declarations of all ggml's routines share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pitchspec.device.errors import Declined, Unsupported
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.op import Op, Setting
from pitchspec.harness.subjects.strided import Strided
from pitchspec.reference.elements import Array

from ..interface import Routine
from .graph import Session, Tensor
from .survey import OP_FAMILIES

ANY = "b, f, y, x"
VIEW = "padded+offset+permuted"
TIMES = Setting((1, 1, 1, 2, 2, 3), size=True)
"""The options of a size that multiplies others."""
EPSILON = {"epsilon": (1e-5, 1e-6, 1e-3, 0.25)}

Build = Callable[..., Tensor]
"""Is given the graph, the settings, and a tensor or None for each input."""


def routine(
    name: str,
    op: Op | str,
    build: Build | None = None,
    *,
    inputs: int = 1,
    writes: str = "output",
    left_out: str = "",
    aliases: Sequence[str] = (),
    tag: str = "",
    share: float = 1.0,
    for_gpu: Callable[[StandIn], bool] | None = None,
    large_cases: Sequence[Values] = (),
    **header: str,
) -> Routine:
    """Declares a routine, which by default calls `ggml_<name>` on the inputs. `inputs` counts a standard op's.

    Each input is offered as any view. An output that `tensor_views` names is the call's last argument.
    """
    names = (
        [o.name for o in op.operands if o.role != "output"]
        if isinstance(op, Op)
        else [f"input{n}" for n in range(inputs)]
    )
    names += ["output"] if "output=" in header.get("tensor_views", "") and "output" not in names else []
    views = dict.fromkeys(names, VIEW) | dict(pair.split("=") for pair in header.get("tensor_views", "").split())
    header["tensor_views"] = " ".join(map("=".join, views.items()))
    call = partial(_call, name, build or (lambda graph, _, *tensors: getattr(graph, name)(*tensors)), names, writes)
    return Routine(
        name,
        op,
        call,
        header,
        aliases=aliases,
        tag=tag,
        share=share,
        for_gpu=for_gpu,
        left_out=left_out,
        large_cases=large_cases,
    )


ggml_routine = routine


def in_f32_and_f16(name: str, op: Op | str, build: Build | None = None, **more: Any) -> list[Routine]:
    """Declares two routines, for kernels that compute in the type of their operands."""
    halves: dict[str, Any] = {"dtypes": "input0=f16", "accumulator": "f16"}
    return [routine(name, op, build, **more), routine(name, op, build, **more | halves)]


def _call(
    name: str,
    build: Build,
    names: Sequence[str],
    writes: str,
    session: Session,
    case: Values,
    operands: Mapping[str, Strided],
) -> None:
    try:
        with session.graph(session) as graph:
            cached = bool(case.get("cached"))
            tensors = [graph.tensor(operands[each], cached) if each in operands else None for each in names]
            graph.compute(build(graph, case, *tensors), operands[writes])
    except Unsupported:
        if any(session.api.has(f"{family}_{name}") for family in OP_FAMILIES):
            raise
        raise Declined("this release has no such op") from None


def by_rows(product: Op) -> Op:
    """Declares that each of the `m` rows of a product's weights gives one column of its result."""
    return replace(product, separable="m")


def sparse(x: Array, uniform: Array, case: Values) -> Array:
    """Makes rows with about twelve values that are not 0, all of one size.

    Some kernels sum in half, and round to eight bits of a block's greatest. A bound for that on dense data would let
    nearly any result pass.
    """
    size = 0.5 + np.floor(uniform[..., :1] * 2**16 % 1 * 48) / 32
    return np.where(uniform < 12 / x.shape[-1], np.copysign(size, x), 0)


def is_adreno(gpu: StandIn) -> bool:
    return "Adreno" in f"{gpu.name} {gpu.version}"


def is_not_adreno(gpu: StandIn) -> bool:
    return not is_adreno(gpu)
