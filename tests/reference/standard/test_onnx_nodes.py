"""Every standard op against the node tests that the onnx package carries, in value and in type."""

import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from pitchspec.reference import SpecError, evaluate
from pitchspec.reference.ops.standard import OPERATORS
from pitchspec.reference.ops.standard.data_types import FLOATS, data_type

REFUSED = {
    # Before opset 18, Split took the number of parts from the graph.
    **{f"test_split_equal_parts_{name}_opset13": "move.split" for name in ("1d", "2d", "default_axis")},
    # onnx 1.23 and 1.24 expect different numbers of this one.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "window.average_pool",
}


@pytest.fixture(scope="module")
def node_tests():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    by_op = defaultdict(list)
    for case in cases:
        if len(case.model.graph.node) == 1:
            by_op[case.model.graph.node[0].op_type].append(case)
    return by_op


def arrays(values):
    return [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x) for x in values]


def check(case):
    (node,), graph = case.model.graph.node, case.model.graph
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    for inputs, outputs in case.data_sets:
        given = dict(zip((one.name for one in graph.input), arrays(inputs), strict=True))
        wanted = dict(zip((one.name for one in graph.output), arrays(outputs), strict=True))
        returned = evaluate(node.op_type, *(given.get(name) for name in node.input), **attributes)
        found = dict(zip(node.output, returned if isinstance(returned, tuple) else [returned], strict=False))
        for name, expected in wanted.items():
            assert (found[name].dtype, found[name].shape) == (expected.dtype, expected.shape), case.name
            if expected.dtype in FLOATS:
                # ONNX's own runner allows bfloat16 as much.
                rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
                np.testing.assert_allclose(*np.float64([found[name], expected]), rtol, case.atol, err_msg=case.name)
            else:
                exact = expected.dtype if expected.dtype.kind in "iubO" else np.float64
                np.testing.assert_array_equal(found[name].astype(exact), expected.astype(exact), err_msg=case.name)


@pytest.mark.parametrize("name", OPERATORS)
def test_it_agrees_with_the_node_tests(name, node_tests):
    assert node_tests[name]
    for case in node_tests[name]:
        if case.name in REFUSED:
            with pytest.raises(SpecError, match=REFUSED[case.name]):
                check(case)
        else:
            check(case)


@pytest.mark.rule("standard.attributes")
@pytest.mark.parametrize("name", OPERATORS)
def test_inputs_attributes_and_defaults_are_those_of_the_schema(name):
    schema, operator = onnx.defs.get_schema(name), OPERATORS[name]
    optional = [one.option == onnx.defs.OpSchema.FormalParameterOption.Optional for one in schema.inputs]
    assert [one.default is None for one in operator.inputs] == optional
    assert len(operator.output_types) == len(schema.outputs)
    assert operator.attributes.keys() == schema.attributes.keys()
    for key, theirs in schema.attributes.items():
        ours = operator.attributes[key]
        assert theirs.required == (ours.default is ours.empty), key
        if not theirs.default_value.name:
            assert theirs.required or ours.default is None, key
        elif key in operator.classes:
            assert not theirs.default_value.i or ours.default == data_type(theirs.default_value.i)
        else:
            default = onnx.helper.get_attribute_value(theirs.default_value)
            assert ours.default == (default.decode() if isinstance(default, bytes) else pytest.approx(default)), key


@pytest.mark.rule("standard.types")
def test_types_have_onnxs_numbers():
    for number in range(1, 29):
        assert data_type(number) == onnx.helper.tensor_dtype_to_np_dtype(number)
