"""index_select, reorder, conversion and the Winograd transforms."""

import numpy as np
import pytest

from pitchspec.reference import SpecError, Tensor, convert, convolution, index_select, reorder, reverse
from pitchspec.reference.ops import winograd
from support import UNWRITTEN, digest, outside_vectors, tensor_of, vectors


def selected(case):
    source = tensor_of(case["input"])
    x = source.unpack(case["input_buffer"])
    out = reverse(x, case["axes"]) if case["reverse"] else index_select(x, case["indices"], *case["axes"])
    return Tensor(source.layout, out.shape, dtype=source.dtype).pack(out)


@pytest.mark.rule("select.gather", "select.reverse")
def test_index_select_gives_cldnns_results():
    for case in vectors("kernels/cldnn_index_select_results"):
        assert selected(case).tolist() == case["output_buffer"], case["id"]


@pytest.mark.rule("select.axes", "select.indices")
@pytest.mark.parametrize(
    ("attempt", "label"),
    [
        pytest.param(lambda x: index_select(x, [0], ["y", "x"]), "select.axes", id="K6"),
        pytest.param(lambda x: reverse(x, ["x", "x"]), "select.axes", id="K7-twice"),
        pytest.param(lambda x: reverse(x, []), "select.axes", id="K7-none"),
        pytest.param(lambda x: index_select(x, [3], "x"), "select.indices", id="K8-past"),
        pytest.param(lambda x: index_select(x, [-1], "x"), "select.indices", id="K8-negative"),
        pytest.param(lambda x: index_select(x, [0.0], "x"), "select.indices", id="float"),
    ],
)
def test_what_upstream_leaves_unchecked_is_refused(attempt, label):
    with pytest.raises(SpecError) as refusal:
        attempt(np.zeros((1, 1, 2, 3)))
    assert refusal.value.label == label


def test_moves_give_the_results_of_cldnns_own_tests():
    cases = [case for case in outside_vectors("kernels/cldnn_published_examples") if case["op"] != "convolution"]
    assert {case["op"] for case in cases} == {"index_select", "reorder"}
    for case in cases:
        if case["op"] == "index_select":
            found = selected(case)
        else:
            mean = case.get("mean") or {"mode": "subtract"}
            values = tensor_of(mean["tensor"]).unpack(mean["buffer"]) if "tensor" in mean else mean.get("per_feature")
            tensors = tensor_of(case["input"]), tensor_of(case["output"])
            found = reorder(case["input_buffer"], *tensors, mean=values, mode=mean["mode"], rounding="toward_zero")
        assert np.allclose(found, case["output_buffer"], rtol=1e-5, atol=1e-5), case["id"]


@pytest.mark.rule("type.convert")
def test_conversion_rounds_saturates_and_takes_nan_as_zero():
    values = np.array([0.5, 1.5, -2.5, 126.7, 300, -np.inf, np.nan], np.float32)
    assert convert(values, "i8").tolist() == [0, 2, -2, 127, 127, -128, 0]
    assert convert(values, "u8", "toward_zero").tolist() == [0, 1, 0, 126, 255, 0, 0]
    assert convert([2.0**63, -1e30, 2.0**62], "i64").tolist() == [2**63 - 1, -(2**63), 2**62]
    assert convert(np.array([2**40, -5]), "i32").tolist() == [2**31 - 1, -5]
    assert convert(np.array([200], np.uint8), "i8").tolist() == [127]
    assert convert([65519.0, 65520.0, 2049.0], "f16").tolist() == [65504, np.inf, 2048]


@pytest.mark.rule("reorder.shape", "reorder.mean")
def test_reorder_applies_the_mean_then_converts_and_lays_out():
    source, target = Tensor("bfyx", {"f": 2, "x": 2}), Tensor("b_fs_yx_fsv4", {"f": 2, "x": 2}, dtype="i8")
    assert reorder([2, 4, 9, 900], source, target, mean=[2, 3], mode="divide").tolist() == [1, 3, 0, 0, 2, 127, 0, 0]
    with pytest.raises(SpecError, match=r"reorder\.mean"):
        reorder([0] * 4, source, target, mean=[1, 2, 3])
    with pytest.raises(SpecError, match=r"reorder\.shape"):
        reorder([0] * 4, source, Tensor("bfyx", {"f": 4}))


def winograd_input(case, count):
    m = np.arange(count)
    return case["scale"] * ((37 * m**2 + 11 * m + 5) % 251 - 125)


@pytest.mark.rule("winograd.weights", "winograd.input", "winograd.output")
@pytest.mark.parametrize("case", vectors("cldnn/winograd"), ids=lambda case: case["kind"])
def test_winograd_transforms_give_upstreams_buffers(case):
    if case["kind"] == "weights":
        source = Tensor("oiyx", case["shape"])
        target = winograd.weights_tensor(case["layout"], *source.shape[:2], dtype="i32")
        values = winograd.transform_weights(winograd_input(case, source.count).reshape(source.shape), case["layout"])
        assert target.image == (tuple(case["image"].values()) if "image" in case else None)
    elif case["kind"] == "to_winograd":
        source = Tensor("bfyx", case["shape"])
        data = winograd_input(case, source.count).reshape(source.shape)
        target = winograd.data_tensor(*source.shape, dtype="i32")
        assert target == Tensor(case["layout"], case["upstream_shape"], upper=case["upstream_upper"], dtype="i32")
        # Upstream also stores the last tile's fourth value, in the pad column.
        values = winograd.transform_input(np.pad(data, [(0, 0)] * 3 + [(0, target.upper["x"])]))
        assert np.array_equal(values[..., : target.sizes["x"]], winograd.transform_input(data))
        target = Tensor(target.layout, values.shape, upper={"y": target.upper["y"]}, dtype="i32")
    else:
        source = Tensor(case["layout"], case["shape"], upper=case["upper"])
        values = winograd.transform_output(source.unpack(winograd_input(case, source.span)))
        target = Tensor("bfyx", case["upstream_shape"], dtype="i32")
        if "L23" in case.get("errata", []):
            values[..., -1] = UNWRITTEN
    assert (
        digest(target.pack(values, fill=UNWRITTEN)) == (case.get("right_buffer") or case["upstream_buffer"])["sha256"]
    )


def test_the_three_winograd_transforms_make_a_convolution_also_at_an_odd_width():
    row, taps = np.arange(1.0, 8).reshape(1, 1, 1, 7) ** 2, np.array([2.0, -1, 3])
    filters = winograd.transform_weights(np.broadcast_to(taps, (1, 1, 3, 3)), "winograd_2x3_s1_weights")
    products = winograd.transform_input(row) * np.tile(filters[0, 0, 0], 3)[:11]
    assert np.array_equal(winograd.transform_output(products), convolution(row, taps.reshape(1, 1, 1, 3)))


@pytest.mark.rule("winograd.blocks")
def test_fused_winograd_weights_need_whole_blocks():
    with pytest.raises(SpecError, match=r"winograd\.blocks"):
        winograd.transform_weights(np.ones((1, 2, 3, 3)), "winograd_2x3_s1_fused_weights")
