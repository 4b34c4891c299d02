"""The reference convolution, against upstream's results, a naive loop and PyTorch."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.reference import PostOp, SpecError, activate, apply_post_ops, convolution
from pitchspec.reference.ops import convolution as module
from pitchspec.reference.ops.convolution import cldnn_output_extent
from support import generated, numbers, outside_vectors, tensor_of, vectors


@st.composite
def problems(draw, least_padding=-1):
    b, groups, i, o = (draw(st.integers(1, 3)) for _ in range(4))
    taps, stride, dilation = (draw(st.tuples(st.integers(1, 3), st.integers(1, 3))) for _ in range(3))
    padding = [draw(st.tuples(*[st.integers(least_padding, 4)] * 2)) for _ in range(2)]
    least = [max(1, (taps[n] - 1) * dilation[n] + 1 - sum(padding[n])) for n in (0, 1)]
    random = np.random.default_rng(draw(st.integers(0, 99)))
    x = random.integers(-4, 5, (b, groups * i, *(n + draw(st.integers(0, 5)) for n in least))).astype(float)
    w, bias = random.integers(-4, 5, (groups * o, i, *taps)), random.integers(-4, 5, groups * o)
    return x, w.astype(float), bias.astype(float), stride, dilation, padding, groups


def naive(x, w, bias, stride, dilation, padding, groups):
    starts = [
        range(-padding[n][0], x.shape[2 + n] + padding[n][1] - (w.shape[2 + n] - 1) * dilation[n], stride[n])
        for n in (0, 1)
    ]
    out = np.zeros((len(x), len(w), *map(len, starts)))
    for b, o, y, column in np.ndindex(out.shape):
        out[b, o, y, column] = bias[o]
        for i, j, k in itertools.product(*map(range, w.shape[1:])):
            row, at = starts[0][y] + j * dilation[0], starts[1][column] + k * dilation[1]
            if 0 <= row < x.shape[2] and 0 <= at < x.shape[3]:
                out[b, o, y, column] += w[o, i, j, k] * x[b, o // (len(w) // groups) * w.shape[1] + i, row, at]
    return out


@pytest.mark.rule("conv.value")
@given(problems(), st.sampled_from([1, 200, 2**19]))
def test_it_agrees_with_a_naive_loop_however_it_is_tiled(problem, tile):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_TILE_ELEMENTS", tile)
        assert np.array_equal(convolution(*problem), naive(*problem))


def test_it_agrees_with_pytorch():
    torch = pytest.importorskip("torch", reason="PyTorch, the peer, comes with the `peers` extra")

    @given(problems(least_padding=0))
    def agree(problem):
        x, w, bias, stride, dilation, padding, groups = problem
        padded = torch.nn.functional.pad(torch.from_numpy(x), [*padding[1], *padding[0]])
        peer = torch.conv2d(padded, torch.from_numpy(w), torch.from_numpy(bias), stride, 0, dilation, groups)
        assert np.array_equal(convolution(*problem), peer.numpy())

    agree()


def as_cldnn(case, x, w, bias, above=(0, 0)):
    padding = [(extra - offset, 0) for offset, extra in zip(case["input_offset"], above, strict=True)]
    groups, size = case["split"] * case["groups"], case["output"]["shape"][2:]
    sums = convolution(x, w, bias, case["stride"], case["dilation"], padding, groups, output_size=size)
    return activate(sums, *case["activation"])


@pytest.mark.rule("conv.bias", "conv.offset", "conv.groups")
@pytest.mark.parametrize("case", vectors("kernels/cldnn_conv_results"), ids=lambda case: case["id"])
def test_it_gives_cldnns_results(case):
    shape = case["output"]["shape"]
    bias_shape = {"none": None, "per_feature": shape[1:2], "per_output": shape}[case["bias"]]
    x = generated(case["input_data"], case["input"]["shape"])
    w = generated(case["weights_data"], case["weights_shape"])
    out = as_cldnn(case, x, w, bias_shape and generated(case["bias_data"], bias_shape))
    assert out.ravel().tolist() == case["expected"]


def test_it_gives_the_results_of_cldnns_own_tests():
    cases = [case for case in outside_vectors("kernels/cldnn_published_examples") if case["op"] == "convolution"]
    assert cases
    for case in cases:
        x = tensor_of(case["input"]).unpack(case["input_buffer"])
        w = np.reshape(case["weights"], case["weights_shape"])
        out = as_cldnn(case, x, w, case["bias"], case["padding_above"])
        unpadded = tensor_of(case["output"] | {"pad_lower": None, "pad_upper": None})
        assert np.allclose(out, unpadded.unpack(case["output_buffer"]), rtol=1e-5, atol=1e-5), case["id"]


@pytest.mark.rule("conv.post_ops")
@pytest.mark.parametrize("case", vectors("kernels/onednn_conv_results"), ids=lambda case: case["id"])
def test_it_gives_onednns_results(case):
    p = case["problem"]
    x = generated(case["src_data"], (p["mb"], p["ic"], *p["in"]))
    w = generated(case["weights_data"], (p["oc"], p["ic"] // p["g"], *p["kernel"]))
    bias = generated(case["bias_data"], (p["oc"],)) if p["bias"] else None
    padding = list(zip(p["pad_begin"], p["pad_end"], strict=True))
    sums = convolution(x, w, bias, p["stride"], [gap + 1 for gap in p["dilation"]], padding, p["g"])
    former = generated(case["dst_data"], sums.shape) if "dst_data" in case else None
    out = apply_post_ops(sums, [PostOp(**post_op) for post_op in p["post_ops"]], former)
    assert out.ravel().tolist() == case["expected"]


@pytest.mark.rule("conv.extent")
def test_output_extents_are_cldnns():
    for case in vectors("kernels/cldnn_conv_output_size"):
        arguments = [case[key] for key in ("input", "kernel", "input_offset", "stride", "dilation")]
        assert cldnn_output_extent(*arguments) == case["output"], case


@pytest.mark.rule("conv.activation")
@pytest.mark.parametrize("case", vectors("kernels/cldnn_activations"), ids=lambda case: case["activation"][0])
def test_activations_are_cldnns(case):
    name, m, n = case["activation"]
    found = activate(case["input"], name, float(m), float(n))
    assert np.allclose(found, numbers(case["expected"]), rtol=1e-5, atol=1e-6, equal_nan=True)


@pytest.mark.rule("conv.shape", "conv.steps")
@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"groups": 4}, "conv.groups"),
        ({"groups": 2}, "conv.groups"),
        ({"stride": (0, 1)}, "conv.steps"),
        ({"dilation": (1, 0)}, "conv.steps"),
        ({"dilation": (2, 1)}, "conv.extent"),
        ({"bias": np.ones(3)}, "conv.bias"),
        ({"stride": (1,)}, "conv.shape"),
        ({"w": np.ones((2, 6))}, "conv.shape"),
    ],
)
def test_an_impossible_convolution_is_refused(change, label):
    with pytest.raises(SpecError) as refusal:
        convolution(**{"x": np.ones((1, 6, 3, 3)), "w": np.ones((2, 6, 3, 3))} | change)
    assert refusal.value.label == label
