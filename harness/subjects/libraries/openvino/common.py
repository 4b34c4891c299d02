"""What the declarations of all OpenVINO's routines share."""

from collections.abc import Iterator, Sequence

from pitchspec.harness.model.op import Op
from pitchspec.harness.ops.standard import STANDARD

from ..interface import Routine
from .session import Build, Model

_TYPES = {"f32": {}, "f16": {"accumulator": "f16"}}


def routines(
    op: Op | str,
    build: Build,
    forms: str = "f32",
    *,
    name: str = "",
    constants: Sequence[int] = (),
    tag: str = "",
    share: float = 1.0,
    **header: str,
) -> Iterator[Routine]:
    """One for each form: a type, or `dynamic` for f32 with shapes that are known only as it runs."""
    op = STANDARD[op] if isinstance(op, str) else op
    inputs = [operand.name for operand in op.operands if operand.role == "input"]
    for form in forms.split():
        dtype = form if form in _TYPES else "f32"
        model = Model(build, inputs, [f"input{place}" for place in constants], form == "dynamic")
        keys = {"dtypes": f"input0={dtype}", **_TYPES[dtype], **header}
        yield Routine(
            name or op.name, op, model, keys, tag=".".join(filter(None, (tag, form * model.dynamic))), share=share
        )
