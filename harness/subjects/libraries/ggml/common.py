"""What the declarations of all ggml's routines share."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pitchspec.device.errors import Declined
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.harness.model.case import Values
from pitchspec.harness.model.expression import parse
from pitchspec.harness.model.op import Op, Operand, Setting
from pitchspec.harness.subjects.strided import Strided
from pitchspec.reference.elements import Array

from ..interface import Routine
from .graph import Session, Tensor

ANY = "b, f, y, x"
VIEW, ROWS = "padded+offset+permuted", "padded+offset"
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
    any_order: bool = False,
    aliases: Sequence[str] = (),
    tag: str = "",
    share: float = 1.0,
    for_gpu: Callable[[StandIn], bool] | None = None,
    **header: str,
) -> Routine:
    """Declares a routine, which by default calls `ggml_<name>` on the inputs. `inputs` counts a standard op's.

    Unless `any_order`, the elements of a row lie side by side, which is all that ggml's CPU backend takes.
    """
    names = (
        [o.name for o in op.operands if o.role != "output"]
        if isinstance(op, Op)
        else [f"input{n}" for n in range(inputs)]
    )
    names += ["output"] if "output=" in header.get("tensor_views", "") and "output" not in names else []
    call = partial(_call, build or (lambda graph, _, *tensors: getattr(graph, name)(*tensors)), names, any_order)
    return Routine(name, op, call, header, aliases=aliases, tag=tag, share=share, for_gpu=for_gpu)


def in_f32_and_f16(name: str, op: Op | str, build: Build | None = None, **more: Any) -> list[Routine]:
    """Declares two routines, for kernels that compute in the type of their operands."""
    halves: dict[str, Any] = {"dtypes": "input0=f16", "accumulator": "f16"}
    return [routine(name, op, build, **more), routine(name, op, build, **more | halves)]


def _call(
    build: Build, names: Sequence[str], any_order: bool, session: Session, case: Values, operands: Mapping[str, Strided]
) -> None:
    if not any_order and any(operand.strides[-1] != 1 for operand in operands.values()):
        raise Declined("ggml wants the elements of a row side by side")
    with session.graph(session) as graph:
        tensors = [graph.tensor(operands[name]) if name in operands else None for name in names]
        graph.compute(build(graph, case, *tensors), operands["output"])


def indices(name: str, shape: str, below: str, distinct: bool = False) -> Operand:
    """With `distinct`, a row holds none twice."""

    def each_once(x: Array, uniform: Array, case: Values) -> Array:
        count, length = parse(below)(case), x.shape[-1]
        starts = np.arange(length + 1) * count // length
        picked = starts[:-1] + (uniform * np.diff(starts)).astype(int)
        return np.take_along_axis(picked, np.argsort(uniform * 2**16 % 1, axis=-1, kind="stable"), axis=-1)

    return Operand(name, shape, dtype="i32", between=(0, below), data=each_once if distinct else None)
