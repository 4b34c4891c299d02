"""Each rule of the standard ops on an example worked by hand, and what each refuses."""

import ml_dtypes
import numpy as np
import pytest

from pitchspec.reference import SpecError, evaluate
from pitchspec.reference.ops.standard import OPERATORS

f32, i8, u8, ones, inf, nan = np.float32, np.int8, np.uint8, np.ones, np.inf, np.nan
ROW = f32([[[1, 2, 3, 4, 5]]])


def gives(expected, op, *inputs, output=0, **attributes):
    found = evaluate(op, *inputs, **attributes)
    found = found[output] if isinstance(found, tuple) else found
    assert isinstance(found, np.ndarray) and found.shape == np.shape(expected)
    if found.dtype.kind in "iu":
        assert found.tolist() == expected
    else:
        np.testing.assert_allclose(found.astype(float), expected, 1e-6)


def refuses(label, op, *inputs, **attributes):
    with pytest.raises(SpecError) as caught:
        evaluate(op, *inputs, **attributes)
    assert caught.value.label == label


@pytest.mark.rule("standard.name")
def test_names():
    assert len(OPERATORS) == 63
    for name in ("log_softmax", "rms_normalization", "gather_nd", "q_linear_conv", "reduce_l2", "top_k", "lrn"):
        refuses("standard.attributes", name, unheard_of=1)
    with pytest.raises(SpecError, match=r"standard\.name.*nearest: Softmax"):
        evaluate("Softmaxx", ROW)


@pytest.mark.rule("standard.inputs", "standard.attributes")
def test_calls():
    for inputs in ([ROW], [ROW, None], [ROW, ROW, ROW], [ROW, [[1], [1, 2]]], [ROW, {}]):
        refuses("standard.inputs", "Add", *inputs)
    refuses("standard.inputs", "Max")
    refuses("standard.inputs", "Clip", ROW, ROW)
    refuses("standard.inputs", "Tile", ROW, [1, 1])
    for attributes in ({}, {"axis": 1.5}, {"axis": "1"}, {"axis": [0]}):
        refuses("standard.attributes", "Concat", ROW, **attributes)
    refuses("standard.attributes", "Gelu", ROW, approximate="fast")
    assert len(evaluate("Split", ROW, num_outputs=1)) == 1


@pytest.mark.rule("standard.types")
def test_types():
    refuses("standard.types", "Add", ROW, ROW.astype(np.float16))
    refuses("standard.types", "Add", u8([1]), 256)
    refuses("standard.types", "Exp", i8([1]))
    refuses("standard.types", "Gather", ROW, f32([0]))
    assert evaluate("Add", 1, np.float16([1])).dtype == np.float16
    assert {evaluate("Cast", ROW, to=to).dtype for to in (3, "i8", i8)} == {np.dtype(i8)}
    assert evaluate("Concat", ["a"], ["bc"], axis=0).tolist() == ["a", "bc"]
    assert evaluate("Pad", np.array(["a"]), [0, 1], "bc").tolist() == ["a", "bc"]


@pytest.mark.rule("standard.value")
def test_results_round_once_and_moves_keep_bits():
    gives([2050], "ReduceSum", np.float16([2048, 1, 1]))
    gives([-128], "Add", i8([127]), i8([1]))
    gives([2**64 - 1], "Sub", np.uint64([0]), np.uint64([1]))
    signalling = np.uint32([0x7F800001]).view(f32)
    moved = evaluate("Transpose", signalling)
    assert moved.tobytes() == signalling.tobytes() and not np.shares_memory(moved, signalling)


@pytest.mark.rule("standard.axis", "standard.broadcast", "standard.limit")
def test_shapes():
    refuses("standard.axis", "Softmax", ROW, axis=3)
    refuses("standard.axis", "ReduceSum", ROW, [2, -1])
    refuses("standard.broadcast", "Add", ones(2), ones(3))
    refuses("standard.broadcast", "LayerNormalization", ones((1, 3)), ones((2, 3)))
    refuses("standard.limit", "Tile", ROW, [1, 2**20, 2**20])
    refuses("standard.limit", "Add", ones((2**15, 1)), ones(2**15))


@pytest.mark.rule("elementwise.unary", "elementwise.broadcast", "elementwise.integers")
def test_elementwise():
    gives([0, 1000], "Softplus", f32([-1000, 1000]))
    gives([nan, 0], "Relu", f32([nan, -inf]))
    gives([1, 1], "Clip", f32([0, 5]), 2, 1)
    gives([False, True], "Equal", f32([nan, -0.0]), f32([nan, 0]))
    gives([[2, 3], [4, 4]], "Max", i8([1, 3]), i8([[0], [4]]), 2)
    gives([-3, -3, 2**62 + 1], "Div", [-11, 11, 2**62 + 1], [3, -3, 1])
    gives([0, -1, 3**39], "Pow", [2, -1, 3], [-1, -3, 39])
    refuses("elementwise.integers", "Div", [1], [0])
    refuses("elementwise.integers", "Pow", [0], [-1])


@pytest.mark.rule("cast.value")
def test_cast():
    gives([-56], "Cast", np.int16([200]), to="i8")
    gives([-2, 2, -(2**63)], "Cast", [-2.7, 2.7, -(2.0**63)], to="i64")
    gives([2**63 + 2048], "Cast", [2.0**63 + 2048], to="u64")
    gives([True, False], "Cast", [nan, -0.0], to="bool")
    gives([1 + 2**-7, 1, inf], "Cast", [1 + 2**-8 + 2**-40, 1 + 2**-8, 1e300], to="bf16")
    gives([448], "Cast", [inf], to=ml_dtypes.float8_e4m3fn)
    gives([nan], "Cast", [500.0], to=ml_dtypes.float8_e4m3fn, saturate=0)
    for mode, powers in {"up": [4, 4, 4], "down": [2, 2, 4], "nearest": [2, 4, 4]}.items():
        gives([*powers, nan], "Cast", [2.9, 3, 4, 0], to=24, round_mode=mode, saturate=0)
    refuses("standard.types", "Cast", ROW, to=8)


@pytest.mark.rule("reduce.axes", "reduce.empty")
def test_reductions():
    gives([3, 4], "ReduceL2", f32([-3, 4]), [], noop_with_empty_axes=1)
    gives(5, "ReduceL2", f32([-3, 4]), keepdims=0)
    gives([-(2**62) - 1], "ReduceMean", [-(2**62) - 1, -(2**62) - 2])
    gives([-128], "ReduceMax", i8([]))
    gives([inf], "ReduceMin", f32([]))
    refuses("reduce.empty", "ReduceMean", f32([]))
    refuses("reduce.empty", "ArgMax", f32([]))


@pytest.mark.rule("reduce.arg_max", "reduce.cum_sum", "reduce.top_k")
def test_ranks_and_running_sums():
    gives([2], "ArgMax", f32([nan, inf, nan]), select_last_index=1)
    gives([inf, 3, 0], "CumSum", f32([1, inf, 3]), 0, exclusive=1, reverse=1)
    gives([1, 2, 0], "TopK", u8([0, 255, 255, 0]), [3], output=1)
    gives([1], "TopK", f32([inf, nan]), [1], output=1)
    refuses("reduce.top_k", "TopK", ROW, [6])


@pytest.mark.rule("norm.softmax", "norm.layer", "norm.group", "norm.lrn")
def test_normalisation():
    gives([[0, 0.5, 0.5], [nan] * 3], "Softmax", f32([[-inf, -1e30, -1e30], [-inf] * 3]))
    gives([-2, 2], "LayerNormalization", f32([1e7, 1e7 + 2]), 4, epsilon=3)
    assert evaluate("LayerNormalization", ones(2), 1)[2].dtype == f32
    assert evaluate("RMSNormalization", ROW, np.float16(1)).dtype == np.float16
    refuses("norm.group", "GroupNormalization", ones((1, 3)), ones(3), ones(3), num_groups=2)
    refuses("norm.group", "GroupNormalization", ones((1, 4)), ones(2), ones(2), num_groups=2)
    gives([[1 / 5, 2 / 4]], "LRN", f32([[1, 2]]), size=2, alpha=2, beta=1, bias=0)
    refuses("norm.lrn", "LRN", ROW, size=0)


@pytest.mark.rule("product.mat_mul", "product.gemm")
def test_products():
    gives(11, "MatMul", [1, 2], [3, 4])
    refuses("product.mat_mul", "MatMul", ones((2, 3)), ones((2, 3)))
    gives([[2]], "Gemm", ones((1, 2)), ones((2, 1)), nan, beta=0)
    gives([[2**61 + 2]], "Gemm", [[2**60 + 1]], [[1]], alpha=2.0)
    refuses("product.gemm", "Gemm", ones(2), ones(2))


@pytest.mark.rule("window.attributes", "window.count", "window.conv", "window.conv_transpose")
def test_convolutions():
    w = f32([[[1, 10]]])
    gives([[[21, 43, 5]]], "Conv", ROW, w, strides=[2], auto_pad="SAME_UPPER")
    gives([[[10, 32, 54]]], "Conv", ROW, w, strides=[2], auto_pad="SAME_LOWER")
    gives(np.full((1, 1, 1, 1, 1, 1), 16), "Conv", ones((1, 1, 2, 2, 2, 2)), ones((1, 1, 2, 2, 2, 2)))
    for attributes in ({"strides": [0]}, {"pads": [1]}, {"pads": [1, 1], "auto_pad": "VALID"}, {"kernel_shape": [3]}):
        refuses("window.attributes", "Conv", ROW, w, **attributes)
    refuses("window.count", "Conv", ROW, w, dilations=[5])
    refuses("window.conv", "Conv", ROW, w, group=2)
    gives([[[1, 12]]], "ConvTranspose", ROW[..., :2], w, auto_pad="SAME_UPPER")
    gives([[[12, 20]]], "ConvTranspose", ROW[..., :2], w, output_shape=[2])
    gives([[[1, 12, 20, 0]]], "ConvTranspose", ROW[..., :2], w, output_shape=[4])
    refuses("window.conv_transpose", "ConvTranspose", ROW, w, output_padding=[1])


@pytest.mark.rule("window.max_pool", "window.average_pool", "window.empty")
def test_pooling():
    gives([[[0, 0], [2, 2]]], "MaxPool", np.zeros((1, 2, 2), u8), kernel_shape=[2], pads=[1, 0], output=1)
    gives([[[[1]]]], "MaxPool", f32([[[[0, 0], [1, 0]]]]), kernel_shape=[2, 2], storage_order=1, output=1)
    overhanging = {"kernel_shape": [4], "strides": [3], "pads": [1, 0], "ceil_mode": 1}
    gives([[[2, 4]]], "AveragePool", ROW, **overhanging)
    gives([[[1.5, 4]]], "AveragePool", ROW, **overhanging, count_include_pad=1)
    dilated = overhanging | {"kernel_shape": [3], "dilations": [2]}
    refuses("window.average_pool", "AveragePool", ROW, **dilated, count_include_pad=1)
    refuses("window.empty", "MaxPool", ROW, kernel_shape=[1], pads=[1, 0])


@pytest.mark.rule("resize.sizes", "resize.position", "resize.value")
def test_resize():
    for given in ([], [[2.0], [2]], [[0.0]], [None, [0]]):
        refuses("resize.sizes", "Resize", f32([1]), None, *given)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    refuses("resize.sizes", "Resize", f32([1]), [0, 0.5], [2], **crop)
    refuses("resize.position", "Resize", f32([1]), None, None, [2], **crop)
    gives([3, 9], "Resize", f32([1, 3, 5]), [0.5, 1.5], None, [2], extrapolation_value=9, **crop)
    # The middle output lies exactly between two inputs, though 3 / 14 is no float.
    gives([2, 6, 11], "Resize", np.arange(14), None, None, [3])
    gives([2, 7, 11], "Resize", np.arange(14), None, None, [3], nearest_mode="round_prefer_ceil")
    gives([0, 58, 197, 255], "Resize", u8([0, 255]), None, [2], mode="cubic")


@pytest.mark.rule(
    "move.transpose", "move.concat", "move.split", "move.slice", "move.pad", "move.tile", "move.depth_to_space"
)
def test_movement():
    refuses("move.transpose", "Transpose", ROW, perm=[0, 1, 1])
    refuses("move.concat", "Concat", ones((1, 2)), ones((2, 3)), axis=0)
    gives([5], "Split", ROW[0, 0], num_outputs=3, output=2)
    refuses("move.split", "Split", ROW[0, 0], num_outputs=4)
    refuses("move.split", "Split", ROW[0, 0], [2, 2])
    gives([5, 3, 1], "Slice", ROW[0, 0], [2**63 - 1], [-(2**63)], None, [-2])
    gives([1], "Slice", ROW[0, 0], [-9], [-9], None, [-1])
    refuses("move.slice", "Slice", ROW, [0], [1], [0], [0])
    gives([2, 3, 2, 3, 2], "Pad", [1, 2, 3], [-1, 3], mode="reflect")
    refuses("move.pad", "Pad", [1, 2], [-2, 1], mode="edge")
    refuses("move.pad", "Pad", [1, 2], [-2, -1])
    refuses("move.tile", "Tile", [1], [-1])
    gives([[[0, 2], [1, 3]]], "DepthToSpace", np.arange(4).reshape(1, 4, 1), blocksize=2)
    refuses("move.depth_to_space", "DepthToSpace", ones((1, 2, 1, 1)), blocksize=2)


@pytest.mark.rule("index.range", "index.gather", "index.gather_elements", "index.gather_nd", "index.scatter_nd")
def test_indexing():
    gives(7, "Gather", [7, 8], -2)
    for index in (2, -3):
        refuses("index.range", "Gather", [7, 8], [index])
    refuses("index.gather_elements", "GatherElements", ones((2, 2)), [[0, 0, 0]])
    refuses("index.gather_nd", "GatherND", ones(2), [[0, 0]])
    refuses("index.scatter_nd", "ScatterND", [1, 2], [[1], [-1]], [3, 4])
    gives([1, -2], "ScatterND", [1, 2], [[1], [-1]], [-3, -4], reduction="mean")
    gives([127], "ScatterND", i8([127]), [[0]], [127], reduction="mean")


@pytest.mark.rule("quant.granularity", "quant.quantize", "quant.dequantize", "quant.mat_mul", "quant.conv")
def test_quantised():
    gives([1, 3, 127, -128], "QuantizeLinear", f32([1, 3, inf, -1e20]), f32(2), i8(1))
    # In float16 the quotient is the tie 2.5.
    gives([2], "QuantizeLinear", f32([2.5001]), f32(1), precision=10)
    gives([3], "QuantizeLinear", f32([2.5001]), f32(1))
    refuses("standard.types", "QuantizeLinear", ROW, f32(1), i8(0), output_dtype="u8")
    gives([-2, -2, 3], "DequantizeLinear", u8([1, 1, 1]), f32([2, 3]), u8([2, 0]), axis=0, block_size=2)
    refuses("quant.granularity", "DequantizeLinear", u8([1, 1, 1]), f32([2, 3]), axis=0)
    gives([[-255], [-510]], "MatMulInteger", u8([[0], [0]]), i8([[127]]), u8([1, 2]), i8(-128))
    one = u8([[[9]]])
    gives([[[1, 3, 1]]], "QLinearConv", one, 1, u8(4), one, 1, u8(8), 2, u8(1), pads=[1, 1])
    refuses("quant.conv", "QLinearConv", one, 1, u8(0), one, [1, 1], u8(0), 1, u8(0))


@pytest.mark.rule("rotary.shapes", "rotary.value", "attention.heads")
def test_rotary_embedding():
    quarter_turn = np.zeros((1, 1, 2), f32), ones((1, 1, 2), f32)
    gives([[[-3, -4, 1, 2, 5]]], "RotaryEmbedding", ROW, *quarter_turn, num_heads=1, rotary_embedding_dim=4)
    refuses("rotary.shapes", "RotaryEmbedding", ROW, *quarter_turn, num_heads=1)
    refuses("rotary.shapes", "RotaryEmbedding", ones((1, 1, 1, 2)), ones((1, 1)), ones((1, 1)), [[1]])
    refuses("attention.heads", "RotaryEmbedding", ROW, *quarter_turn)


@pytest.mark.rule("attention.shapes", "attention.cache", "attention.mask", "attention.value")
def test_attention():
    q, v = ones((1, 1, 3, 1)), np.reshape([2.0, 4, 9], (1, 1, 3, 1))

    def means(expected, *more, **attributes):
        gives(np.reshape(expected, q.shape), "Attention", q, q, v, *more, **attributes)

    means([2, 3, 5], is_causal=1)
    means([3, 5, 6.5], left_window_size=1, right_window_size=1)
    means([0, 2, 3], None, None, None, [2], is_causal=1)
    means([3, 3, 3], [True, True])
    means([0, 5, 5], np.repeat([[-inf], [-1e9], [0]], 3, axis=1))
    gives(ones((1, 1, 3, 3)), "Attention", q, q, v, softcap=0.5, output=3)
    refuses("attention.shapes", "Attention", q, ones((1, 2, 3, 1)), ones((1, 2, 3, 1)))
    refuses("attention.cache", "Attention", q, q, v, None, q)
    refuses("attention.cache", "Attention", q, q, v, None, None, None, [4])
    refuses("attention.mask", "Attention", q, q, v, left_window_size=-2)


@pytest.mark.parametrize("name", OPERATORS)
def test_any_call_gives_a_result_or_a_labelled_error(name):
    operator, random = OPERATORS[name], np.random.default_rng(0)

    def pick(options):
        return options[random.integers(len(options))]

    def attribute(parameter):
        words = getattr(parameter.annotation, "__args__", ())
        lists = [random.integers(-1, 4, random.integers(5)).tolist() for _ in range(3)]
        return pick([*lists, 0, 1, 1, 2, -1, 2**40, 0.5, nan, "x", *(words * 4)])

    for _ in range(150):
        types = {variable: pick([*options][: pick([2, 99])]) for variable, options in operator.classes.items()}
        common, inputs = random.choice([0, 1, 1, 2, 2, 2, 3], random.integers(5)), []
        for place, declared in enumerate(operator.inputs):
            shape = pick([common, common, common[1:2], (), random.integers(0, 5, random.integers(3))])
            x = random.integers(pick([-2, 0]), 3, shape).astype(types[operator.input_types[place]])
            inputs.append(None if declared.default is None and random.integers(2) else x)
        given = [one for one in operator.attributes.values() if one.default is one.empty or not random.integers(5)]
        try:
            result = evaluate(name, *inputs, **{one.name: attribute(one) for one in given})
        except SpecError:
            continue
        assert all(isinstance(x, np.ndarray) for x in (result if isinstance(result, tuple) else [result]))
