import math
from collections.abc import Sequence

from pitchspec.harness.model.op import SIZE, Op, Setting

from .call import AXES, Call
from .common import Hard, Sizes, attributes, axis, result, standard, tensor, truncating
from .hard import ties, within_range
from .settings import ANY_AXIS, AXIS_SETS, SIZES, axis_word


def _axes(call: Call) -> list[int]:
    return call.named("axes") or ([] if call["noop_with_empty_axes"] else [*range(call.rank)])


def _reduced(call: Call, axes: Sequence[int]) -> Sizes:
    kept = [1 if n in axes else size for n, size in enumerate(call.shape) if call["keepdims"] or n not in axes]
    return {"input0": call.shape, "output": kept}


def _count(call: Call) -> int:
    return math.prod(call.shape[n] for n in _axes(call))


def _reduction(name: str, hard: Hard) -> Op:
    axes = Setting(("none", "all", *AXIS_SETS), feature="axes", implied=True, spelt=axis_word, about="none means all")
    return standard(
        name,
        tensor(0, hard),
        sizes=SIZES | {"axes": axes},
        passed=attributes(name, keepdims=[0], noop_with_empty_axes=[1]),
        shapes=lambda call: _reduced(call, _axes(call)),
        compute=lambda formula, call, x: truncating(formula, call, x, call.named("axes")),
        macros=lambda call: {f"AXES_{a.upper()}": int(call.letters.find(a) in _axes(call)) for a in AXES},
    )


def _top(call: Call) -> Sizes:
    return {"input0": call.shape, "output": call.shape_with(call["k"]), "output1": call.shape_with(call["k"])}


OPS = [
    *(_reduction(name, within_range(terms=_count)) for name in ("ReduceSum", "ReduceMean")),
    *(_reduction(name, ties) for name in ("ReduceMax", "ReduceMin")),
    _reduction("ReduceL2", within_range(2, _count)),
    standard(
        "ArgMax",
        tensor(0, ties),
        outputs=[result(dtype="i64")],
        passed=axis("ArgMax") | attributes("ArgMax", keepdims=[0], select_last_index=[1]),
        shapes=lambda call: _reduced(call, [call.axis]),
    ),
    standard(
        "CumSum",
        tensor(0, within_range(terms=lambda call: call.shape[call.axis])),
        passed={"axis": Setting(ANY_AXIS)} | attributes("CumSum", exclusive=[1], reverse=[1]),
        compute=lambda formula, call, x: formula(x, [call.axis]),
    ),
    standard(
        "TopK",
        tensor(0, ties),
        outputs=[result(), result(1, dtype="i64")],
        sizes=SIZES | {"k": SIZE},
        passed=axis("TopK") | attributes("TopK", largest=[0]),
        shapes=_top,
        compute=lambda formula, call, x: formula(x, [call["k"]]),
        requires=["k <= ROW_LENGTH"],
        terms=lambda call: call.shape[call.axis],
        about=([], ["the values", "their indices"]),
    ),
]
