"""Every standard op against the node tests that the onnx package carries, in value and in type."""

import warnings
from collections import defaultdict
from dataclasses import replace
from functools import wraps
from unittest import mock

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from pitchspec.reference import SpecError, evaluate
from pitchspec.reference.ops.bounds import Arithmetic
from pitchspec.reference.ops.standard import OPERATORS
from pitchspec.reference.ops.standard.data_types import BOOL, FLOATS, INTEGERS, data_type, narrow
from pitchspec.reference.ops.tracing import expected_of_each

REFUSED = {
    # Before opset 18, Split took the number of parts from the graph.
    **{f"test_split_equal_parts_{name}_opset13": "move.split" for name in ("1d", "2d", "default_axis")},
    # onnx 1.23 and 1.24 expect different numbers of this one.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "window.average_pool",
}

# Its expected numbers are written to four digits.
UNBOUNDED = {*REFUSED, "test_averagepool_2d_ceil_last_window_starts_on_pad"}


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


def bounds_of(case):
    """For each output, ONNX's numbers and our bound. Every input but those that say how to compute is traced."""
    (node,), graph, (inputs, outputs) = case.model.graph.node, case.model.graph, case.data_sets[0]
    operator, calls = OPERATORS[node.op_type], []
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    given = dict(zip((one.name for one in graph.input), arrays(inputs), strict=True))
    wanted = dict(zip((one.name for one in graph.output), arrays(outputs), strict=True))
    types = [x.dtype for x in (*given.values(), *wanted.values())]
    if not all(dtype in BOOL + INTEGERS + FLOATS for dtype in types) or not all(
        x.size for x in given.values() if x.dtype in FLOATS
    ):
        return []
    spy = replace(operator, formula=wraps(operator.formula)(lambda *_, **given: calls.append(given) or np.zeros(1)))
    with mock.patch.dict(OPERATORS, {node.op_type: spy}):
        evaluate(node.op_type, *(given.get(name) for name in node.input), **attributes)
    fixed = {name: given.pop(name) for name in node.input[1:3] if name and node.op_type == "Resize"}

    def formula(**arrays):
        return operator.formula(*((arrays | fixed).get(name) for name in node.input), **calls[0])

    narrowest = min((dtype for dtype in types if dtype in FLOATS), key=[*FLOATS][::-1].index, default=np.dtype("f4"))
    accumulator = {"float16": "f16", "bfloat16": "bf16"}.get(narrowest.name, "f32")
    found = dict(zip(node.output, expected_of_each(formula, given, Arithmetic(accumulator)), strict=False))
    return [(wanted[name], found[name], accumulator) for name in wanted]


@pytest.mark.rule("bound.traced")
@pytest.mark.parametrize("name", OPERATORS)
def test_its_bound_is_derived_and_admits_onnxs_numbers_but_little_more(name, node_tests):
    bounded = [
        (case.name, *each) for case in node_tests[name] if case.name not in UNBOUNDED for each in bounds_of(case)
    ]
    assert bounded
    shares = [0]
    for case, theirs, ours, accumulator in bounded:
        assert not ours.estimated, case
        finite, radius = np.isfinite(ours.value), 0 if ours.radius is None else ours.radius
        with np.errstate(all="ignore"):
            low, high = (narrow(np.asarray(ours.value + way * radius), theirs.dtype, True) for way in (-1, 1))
        assert ((low <= theirs) & (theirs <= high))[finite & np.isfinite(radius)].all(), case
        if accumulator == "f32" and finite.any() and ours.radius is not None:
            shares.append(np.median(radius[finite]) / max(abs(ours.value[finite]).max(), 0.01))
    assert np.median(shares) < 1e-4 and max(shares) < 1e-2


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
