"""The macros and grids that kernels get, against those of upstream's hosts."""

from functools import cache
from pathlib import Path

import pytest

from pitchspec.device.build import tensor_macros
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.model.case import Case
from pitchspec.harness.runs.tasks import Check
from support import tensor_of, vectors

HEADERLESS = Path(__file__).parent / "stand_in/kernels/convolution.cl"
"""It is never built here, so it serves for any op."""
OF_THE_DEVICE = {"FP16_SUPPORTED", "FP64_SUPPORTED"}


def each(name, wanted=lambda case: True):
    cases = [case for case in vectors(f"kernels/{name}") if wanted(case)]
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


def plain(constants):
    return {
        name: list(value.values) if isinstance(value, tensor_macros.Vector) else value
        for name, value in constants.items()
    }


@cache
def space(**header):
    (kernel,) = Check(path=HEADERLESS, header={"convention": "cldnn", **header}).kernels()
    return CaseSpace(kernel)


def planned(case, settings, weights="", **header):
    records = {"input0": case["input"], "output": case["output"]}
    for name, record in records.items():
        for side in ("lower", "upper"):
            settings |= {f"{name}.{side}.{a}": n for a, n in zip("bfyx", record.get(f"pad_{side}", ()), strict=False)}
    layouts, dtypes = (" ".join(f"{n}={r[key]}" for n, r in records.items()) for key in ("layout", "dtype"))
    found = space(layouts=f"{layouts} {weights}", dtypes=dtypes, **header)
    return found.read(Case(found.subject.op.name, tuple(settings.items())))


def convolution_settings(case):
    groups, (filters, depth, *window) = case["split"] * case["groups"], case["weights_shape"]
    settings = {"b": case["input"]["shape"][0], "groups": groups, "i": depth, "o": filters // groups}
    settings |= {"split": int(case["split"] > 1), "bias": int(case["bias"] != "none")}
    settings |= dict(zip(("activation", "m", "n"), case["activation"], strict=True))
    for n, (axis, before, after) in enumerate([("y", "top", "bottom"), ("x", "left", "right")]):
        size, offset, stride, dilation = (
            case["output"]["shape"][2 + n],
            *(case[key][n] for key in ("input_offset", "stride", "dilation")),
        )
        left_over = case["input"]["shape"][2 + n] - (offset + (size - 1) * stride + (window[n] - 1) * dilation + 1)
        settings |= {axis: size, f"filter_{axis}": window[n], f"stride_{axis}": stride, f"dilation_{axis}": dilation}
        settings |= {before: max(0, -offset), f"crop_{axis}": max(0, offset)}
        settings |= {after: max(0, -left_over), f"unread_{axis}": max(0, left_over)}
    return settings


@each("cldnn_conv_jit")
def test_convolution(case):
    (weights,) = (name.removeprefix("FILTER_LAYOUT_") for name in case["defines"] if name.startswith("FILTER_LAYOUT_"))
    header = {"like": case["kernel"], "features": "input_offset output_size split depthwise activations"}
    plan = planned(case, convolution_settings(case), f"weights={weights}", **header)
    wanted = {name: value for name, value in case["defines"].items() if name not in OF_THE_DEVICE}
    given = plain(plan.macros)
    assert {name: jit_text(given.get(name)) for name in wanted} == {n: jit_text(v) for n, v in wanted.items()}
    assert (list(plan.dispatches[0].global_size), list(plan.dispatches[0].local_size)) == (case["gws"], case["lws"])
    assert [operand.name for operand in plan.operands] + ["split_idx"] * bool(plan.presentation.launches) == [
        {"input": "input0", "bias": "biases"}.get(name, name) for name in case["arguments"]
    ]
    assert plan.presentation.launches == case["split"] * case["groups"]


def jit_text(value):
    """A number that is always compiled in is held as text."""
    return float(value) if isinstance(value, int | float) or str(value).isdecimal() else value


def index_select_plan(case):
    settings = dict(zip("bfyx", case["input"]["shape"], strict=True))
    axes = "".join(sorted(case["axes"], key="bfyx".index))
    settings |= {"reverse": axes} if case["reverse"] else {"axis": axes, "indices": case["index_count"]}
    return planned(case, settings, like="index_select_gpu_ref", features="axes reverse")


@each("cldnn_index_select_dispatch", lambda case: case["supports"])
def test_index_select(case):
    plan = index_select_plan(case)
    own = ("UNIT_TYPE", "AXES_NUMBER", "REVERSE", "INDEX_SELECT")
    assert {name: value for name, value in plan.macros.items() if name.startswith(own)} == case["defines"]
    assert (list(plan.dispatches[0].global_size), list(plan.dispatches[0].local_size)) == (case["gws"], case["lws"])


@each(
    "cldnn_index_select_dispatch", lambda case: not case["supports"] and "pad_lower" in case["input"] | case["output"]
)
def test_index_select_is_given_no_padding_under_cldnn(case):
    with pytest.raises(NotTaken, match="PAD"):
        index_select_plan(case)


@each("custom_layer_defines")
def test_custom_layer(case):
    assert plain(tensor_macros.custom_layer_constants("INPUT0", tensor_of(case["tensor"]))) == case["defines"]
