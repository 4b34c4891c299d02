"""clDNN's kernel selection, against what its own selector answered."""

import itertools
from dataclasses import replace

import pytest

from pitchspec.reference import SpecError, Tensor
from pitchspec.reference.selection import Convolution, Hardware, IndexSelect, select
from pitchspec.reference.selection.abilities import demanded_flags
from pitchspec.reference.selection.choice import estimated_time, fastest
from pitchspec.reference.selection.grids import block_1x1, default_local_size, index_select_grid
from support import tensor_of, vectors

BLOCKED, BFYX, YXFB = (f"convolution_gpu_{name}" for name in ("bfyx_1x1_opt", "bfyx_ref", "yxfb_ref"))
GPU = Hardware()


def each(name):
    return pytest.mark.parametrize("case", vectors(f"kernels/{name}"), ids=lambda case: case["id"])


def refusal(function, *arguments, **options):
    with pytest.raises(SpecError) as caught:
        function(*arguments, **options)
    return caught.value


def pointwise(shape=(1, 2, 1, 7), size=None, upper=None, layout="bfyx", dtype="f32", **options):
    """A 1×1 convolution to 64 features."""
    count = options.get("split", 1) * options.get("groups", 1)
    output = Tensor(layout, (shape[0], 64, *(size or shape[2:])), dtype=dtype)
    weights = Tensor("oiyx", (64, shape[1] // count, 1, 1), dtype=dtype)
    return Convolution(Tensor(layout, shape, upper=upper, dtype=dtype), output, weights, **options)


def convolution_of(case):
    source = tensor_of(case["input"])
    weights = Tensor("oiyx", case["weights_shape"], dtype=source.dtype)
    pairs = (tuple(case[key]) for key in ("stride", "dilation", "input_offset"))
    return Convolution(source, tensor_of(case["output"]), weights, *pairs, case["split"], case["groups"], case["bias"])


def index_row(count):
    return Tensor("bfyx", {"x": count}, dtype="i32")


@pytest.mark.rule("choice.local_size")
def test_default_local_sizes_are_cldnns():
    for case in vectors("kernels/cldnn_lws"):
        assert list(default_local_size(case["gws"])) == case["lws"], case
    assert refusal(default_local_size, (4, 0, 1)).label == "choice.local_size"


@pytest.mark.rule("choice.rank")
@each("cldnn_selector")
def test_the_fastest_wins_and_a_tie_goes_to_the_first(case):
    ranked = {name: estimated_time(None if time > 1 else round(time * 1e7)) for name, time in case["candidates"]}
    assert ranked == pytest.approx(dict(case["candidates"]))
    assert fastest(ranked) == case["chosen"]


def dispatch_problem(case):
    change = case.get("change", {})
    taps, stride, dilation = (tuple(change.get(key, (1, 1))) for key in ("kernel", "stride", "dilation"))
    offset, size = tuple(change.get("input_offset", (0, 0))), (case["out_y"], case["out_x"])
    reach = [(size[n] - 1) * stride[n] + (taps[n] - 1) * dilation[n] + 1 + max(offset[n], 0) for n in (0, 1)]
    split, groups, dtype = change.get("split", 1), change.get("groups", 1), change.get("dtype", "f32")
    border, filters = dict.fromkeys("yx", change.get("padded", 0)), case["ofm"] * split * groups
    source, output = (
        Tensor(change.get("layout", "bfyx"), (case["batch"], *shape), border, border, dtype)
        for shape in [(case["ifm"] * split * groups, *reach), (filters, *size)]
    )
    weights = Tensor("oiyx", (filters, case["ifm"], *taps), dtype=dtype)
    bias, reorder = change.get("bias", "per_feature"), change.get("allow_weights_reorder", True)
    problem = Convolution(source, output, weights, stride, dilation, offset, split, groups, bias, reorder)
    return problem, Hardware(case["compute_units"], change.get("subgroups", True))


@pytest.mark.rule("choice.abilities", "choice.weights", "blocked.valid", "blocked.block", "blocked.grid")
@each("cldnn_1x1_dispatch")
def test_the_blocked_kernel_is_dispatched_as_in_cldnn(case):
    problem, hardware = dispatch_problem(case)
    if not case.get("valid"):
        label = refusal(select, problem, hardware, kernel=BLOCKED).label
        assert (label != "choice.abilities") == case["supports"]
        assert BLOCKED in select(problem, hardware).passed_over
        return
    found = select(problem, hardware)
    assert (found.kernel, found.rank, found.weights_layout) == (BLOCKED, case["priority"], case["weights_layout"])
    assert [*map(list, (found.block, found.global_size, found.local_size))] == [case["block"], case["gws"], case["lws"]]
    assert found.block == block_1x1(case["out_y"], case["out_x"], case["ofm"], case["batch"], case["compute_units"])
    # The vectors do not mark K3, which leaves the results right.
    assert [erratum for erratum in found.errata if erratum != "K3"] == case.get("erratum", "").split()


@pytest.mark.rule("blocked.work")
@pytest.mark.parametrize(("width", "compute_units"), [(7, 1), (7, 2), (7, 24), (14, 1), (28, 1), (56, 1)])
def test_the_sub_groups_finish_every_output_once(width, compute_units):
    problem = pointwise((2, 2, 2, width))
    found = select(problem, Hardware(compute_units))
    (columns, rows, depth), features = found.block, problem.output.sizes["f"]
    groups = [size // local for size, local in zip(found.global_size, found.local_size, strict=True)]
    finished = [
        (g2 * 8 * depth // features, g2 * 8 * depth % features + lane + 8 * j, g1 * rows + y, g0 * columns + x)
        for g0, g1, g2, y, x, half, lane in itertools.product(*map(range, (*groups, rows, columns, 2, 8)))
        for j in range(half * depth // 2, (half + 1) * depth // 2)
    ]
    assert sorted(finished) == list(itertools.product(*map(range, problem.output.shape)))


@pytest.mark.rule("conv.grid", "conv.split")
@each("cldnn_conv_jit")
def test_convolution_grids_are_cldnns(case):
    found, defines = select(convolution_of(case), Hardware(case["compute_units"])), case["defines"]
    assert (found.kernel, list(found.global_size), list(found.local_size)) == (case["kernel"], case["gws"], case["lws"])
    assert found.constants == {name: value for name, value in defines.items() if name.startswith("OUT_BLOCK")}
    assert found.launches == defines["FILTER_ARRAY_NUM"]
    assert f"FILTER_LAYOUT_{found.weights_layout.upper()}" in defines


@pytest.mark.rule("conv.merge", "blocked.errata")
@each("cldnn_conv_results")
def test_merges_and_wrong_results_are_foreseen(case):
    problem = convolution_of(case)
    found = select(problem, Hardware(case.get("compute_units", 1)), kernel=case["kernel"])
    assert problem.merged == case.get("depthwise_merged", False)
    assert [erratum for erratum in found.errata if erratum != "K3"] == case.get("erratum", "").split()


@pytest.mark.rule("conv.merge")
@pytest.mark.parametrize(
    ("features", "options", "launches"),
    [
        (128, {"groups": 16}, 1),
        (144, {"groups": 16}, 16),
        (8, {"groups": 8}, 8),
        (128, {"split": 16}, 1),
        (128, {"split": 16, "constant_weights": False}, 16),
        (128, {"groups": 16, "constant_weights": False}, 1),
    ],
)
def test_many_thin_groups_share_one_launch(features, options, launches):
    found = select(pointwise((3, features, 2, 5), **options), GPU)
    assert (found.launches, found.global_size) == (launches, (5, 2, 3 * 64 // launches))


@pytest.mark.rule("blocked.errata")
@pytest.mark.parametrize(
    ("problem", "errata"),
    [
        (pointwise(), "K3"),
        (pointwise(upper={"x": 1}), ""),
        (pointwise(upper={"b": 1}), ""),
        (pointwise((2, 2, 2, 28)), "K3"),
        (pointwise((1, 2, 1, 56)), ""),
        (pointwise((1, 2, 2, 8), size=(1, 7), input_offset=(1, 1)), "K3"),
        (pointwise((1, 2, 2, 8), size=(1, 7), input_offset=(0, 1)), ""),
        (pointwise((1, 3, 1, 7)), "K1"),
        (pointwise((1, 1, 1, 6), size=(1, 7)), "K1"),
        (pointwise(bias="per_output"), "K2 K3"),
        (pointwise((1, 2, 1, 6), size=(1, 7)), "K3 K4"),
        (pointwise((1, 2, 1, 56), size=(2, 56)), "K4"),
    ],
)
def test_the_blocked_kernel_is_chosen_in_spite_of_its_errata(problem, errata):
    found = select(problem, GPU)
    assert (found.kernel, found.errata) == (BLOCKED, tuple(errata.split()))


@pytest.mark.rule("choice.rank")
def test_every_other_kernel_has_its_reason():
    assert select(pointwise(), GPU).passed_over == {
        BFYX: f"it could run, but {BLOCKED} outranks it",
        YXFB: "it does not declare layout bfyx",
    }
    fallback = select(pointwise(dilation=(1, 2)), Hardware(sub_groups=False))
    assert (fallback.kernel, fallback.rank) == (BFYX, None)
    assert fallback.passed_over[BLOCKED].startswith("it does not declare dilation, and it needs sub-groups")
    nothing = refusal(select, pointwise(layout="yxfb", bias="per_output"), GPU)
    assert nothing.label == "choice.rank"
    assert f"{YXFB}: it does not declare bias per output" in str(nothing)
    assert f"nearest: {BFYX}" in str(refusal(select, pointwise(), GPU, kernel="convolution_gpu_bfyx_rf"))


@pytest.mark.rule("choice.abilities")
@pytest.mark.parametrize(
    ("problem", "flags"),
    [
        (pointwise(), ["no bias"]),
        (pointwise((2, 2, 1, 7), bias="per_feature"), ["batching", "bias per feature"]),
        (pointwise(upper={"b": 1}), ["no bias"]),
        (pointwise(upper={"f": 1}), ["pitches", "no bias"]),
        (pointwise(input_offset=(0, 1)), ["pitches", "offset", "no bias"]),
        (pointwise(dtype="f16"), ["fp16 emulation", "no bias"]),
        (replace(pointwise(), input=Tensor("bfyx", (1, 2, 1, 7), dtype="i8")), ["different types", "no bias"]),
        (pointwise(groups=2), ["no bias", "grouped"]),
        (pointwise((1, 16, 1, 7), groups=16), ["no bias", "depthwise"]),
        (pointwise((1, 16, 1, 7), split=16), ["no bias", "split", "depthwise"]),
    ],
)
def test_a_problem_demands_the_flags_of_what_it_uses(problem, flags):
    assert demanded_flags(problem, Hardware(fp16=False)) == flags


@pytest.mark.rule("choice.weights")
def test_weights_that_may_not_be_reordered_decide_the_kernel():
    def chosen(layout, may_reorder=False):
        found = select(replace(pointwise(may_reorder_weights=may_reorder), weights=Tensor(layout, (64, 2, 1, 1))), GPU)
        return found.kernel, found.weights_layout

    assert chosen("yxio") == (BFYX, "yxio")
    assert chosen("os_iyx_osv16") == chosen("yxio", may_reorder=True) == (BLOCKED, "os_iyx_osv16")
    assert "os_iyx_osv64 may not be reordered" in str(refusal(chosen, "os_iyx_osv64"))


@pytest.mark.rule("choice.abilities", "select.grid")
@pytest.mark.parametrize("upstream", [False, True])
@each("cldnn_index_select_dispatch")
def test_index_select_is_dispatched_as_in_cldnn(case, upstream):
    indices = None if case["reverse"] else index_row(case["index_count"])
    problem = IndexSelect(tensor_of(case["input"]), tensor_of(case["output"]), tuple(case["axes"]), indices)
    if not case["supports"]:
        assert refusal(select, problem, GPU, upstream).label == "choice.abilities"
        return
    found = select(problem, GPU, upstream)
    assert (list(found.global_size), list(found.local_size), found.rank) == (case["gws"], case["lws"], case["priority"])
    assert found.constants == {name: value for name, value in case["defines"].items() if name != "UNIT_TYPE"}
    assert list(found.errata) == case.get("erratum", "").split()


@pytest.mark.rule("select.grid")
def test_the_grid_rule_does_not_mind_padding():
    padded = Tensor("bfyx", (2, 3, 4, 5), lower={"x": 1})
    assert index_select_grid(IndexSelect(padded, padded, ("x",))).global_size == (2, 5, 3)


@pytest.mark.rule("select.valid")
def test_what_upstream_lets_through_is_refused():
    data = Tensor("bfyx", (1, 1, 2, 3))
    several = IndexSelect(data, Tensor("bfyx", {}), ("y", "x"), index_row(1))
    assert refusal(select, several, GPU).label == "select.axes"
    assert refusal(select, several, GPU, upstream=True).label == "select.grid"
    for axes in [("x", "x"), ()]:
        assert refusal(select, IndexSelect(data, data, axes), GPU).label == "select.axes"
        assert select(IndexSelect(data, data, axes), GPU, upstream=True).constants["AXES_NUMBER"] == len(axes)


@pytest.mark.rule("choice.abilities")
def test_every_input_must_be_in_a_declared_layout():
    gather = IndexSelect(Tensor("byxf", (1, 2, 2, 3)), Tensor("bfyx", (1, 2, 2, 3)), ("x",), index_row(3))
    assert "layout byxf" in str(refusal(select, gather, GPU))
    assert select(gather, GPU, upstream=True).kernel == "index_select_gpu_ref"
    assert "layout byxf" in str(refusal(select, replace(gather, indices=None), GPU, upstream=True))


GATHER = IndexSelect(Tensor("bfyx", {"x": 3}), Tensor("bfyx", {"x": 2}), ("x",), index_row(2))


@pytest.mark.rule("choice.problem", "conv.split")
@pytest.mark.parametrize(
    ("base", "change", "label"),
    [
        (GPU, {"compute_units": 0}, "choice.problem"),
        (pointwise(), {"input": Tensor("bf", (1, 2))}, "choice.problem"),
        (pointwise(), {"weights": Tensor("bfyx", (64, 2, 1, 1))}, "choice.problem"),
        (pointwise(), {"output": Tensor("bfyx", (2, 64, 1, 7))}, "choice.problem"),
        (pointwise(), {"stride": (1,)}, "choice.problem"),
        (pointwise(), {"dilation": (0, 1)}, "conv.steps"),
        (pointwise(), {"input_offset": (0, 4)}, "conv.offset"),
        (pointwise(), {"bias": "per_pixel"}, "conv.bias"),
        (pointwise(), {"split": 2, "groups": 2}, "conv.split"),
        (pointwise(), {"groups": 0}, "conv.split"),
        (pointwise(), {"groups": 2}, "conv.groups"),
        (pointwise(), {"groups": 3, "input": Tensor("bfyx", (1, 6, 1, 7))}, "conv.groups"),
        (GATHER, {"axes": ("z",)}, "select.axes"),
        (GATHER, {"indices": Tensor("bfyx", {"x": 2})}, "select.indices"),
        (GATHER, {"indices": Tensor("bfyx", {"y": 2}, dtype="i32")}, "select.indices"),
        (GATHER, {"indices": None}, "choice.problem"),
    ],
)
def test_an_impossible_problem_is_refused(base, change, label):
    assert refusal(replace, base, **change).label == label
