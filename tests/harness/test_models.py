"""ONNX models as a source of shapes."""

import math
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

from pitchspec.harness import CannotCheck, Installation, check
from pitchspec.harness.generate.space import CaseSpace, NotTaken
from pitchspec.harness.networks.layers import cases_for, plain_name
from pitchspec.harness.networks.onnx_models import read_models
from pitchspec.harness.ops.standard import standard_op
from pitchspec.harness.runs.tasks import FunctionCheck
from pitchspec.harness.subjects.libraries.process import Installed
from pitchspec.harness.subjects.libraries.subject import library_subjects

RESNET = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
INPUTS = "float[batch, 6, 9, 7] x, float[10, 3, 3, 2] w, float[batch, tokens, 12] t, float[12, 5] m, float[6, 1, 1] c"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(body, inputs=INPUTS):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> g ({inputs}) => (y) {{ {body} }}')
    onnx.save(model, "model.onnx")
    return model


def space_of(op, **header):
    (subject,) = FunctionCheck(path=Path("f"), function=print, header={"op": op, **header}).subjects()
    return CaseSpace(subject)


def without_ones(shape):
    return [size for size in shape if size > 1]


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        ('y = Conv <group = 2, strides = [2, 1], auto_pad = "SAME_LOWER"> (x, w)', {"pads_before_x": 1, "filters": 5}),
        ("y = MaxPool <kernel_shape = [3], strides = [2], ceil_mode = 1> (t)", {"kernel_shape_x": 3, "ceil_mode": 1}),
        ("y = Softmax <axis = 1> (t)", {"axis": 2, "y": 11}),
        ("y = MatMul (t, m)", {"m": 11, "k": 12, "n": 5}),
        ("y = Mul (x, c)", {"broadcast_1": "yx"}),
        ("y = Transpose <perm = [0, 2, 1]> (t)", {"perm": "bfxy"}),
        ("a = Constant <value_ints = [-1, 1]> ()\n y = ReduceMean (x, a)", {"axes": "fx"}),
        ("y = Concat <axis = -2> (t, t, t)", {"inputs": 3, "length_2": 11}),
        ("s = Shape (t)\n z = ConstantOfShape (s)\n y = Relu (z)", {"y": 11, "x": 12}),
    ],
)
def test_a_case_has_the_shapes_that_onnx_computes(body, settings):
    model = saved(body)
    sizes = {"batch": 1, "tokens": 11}
    shapes = {
        i.name: [d.dim_value or sizes[d.dim_param] for d in i.type.tensor_type.shape.dim] for i in model.graph.input
    }
    (expected,) = ReferenceEvaluator(model).run(None, {name: np.ones(s, np.float32) for name, s in shapes.items()})
    layer = read_models([Path("model.onnx")], ["tokens = 11"])[-1]
    op = standard_op(layer.op)
    features = sorted({setting.feature for setting in op.settings.values() if setting.feature})
    space = space_of(op, op_parameters=" ".join(f"{name}=any" for name in features))
    plan = space.read(cases_for(layer, space)[0])
    assert without_ones(plan.shapes["output"].values()) == without_ones(expected.shape)
    assert {key: plan.values[key] for key in settings} == settings


@pytest.mark.parametrize(("library", "name"), [("ggml", "conv_2d"), ("ggml", "mul_mat"), ("openvino", "max_pool")])
def test_a_librarys_own_op_gets_every_layer_of_resnet(library, name):
    subject = next(library_subjects(Installed(library, Installation("")), name))
    space, names = CaseSpace(subject), {plain_name(each) for each in (subject.op.name, *subject.aliases)}
    layers = [layer for layer in read_models([RESNET], []) if layer.names & names]
    assert layers
    for layer in layers:
        shapes = space.read(cases_for(layer, space)[0]).shapes
        counts = sorted(math.prod(shape.values()) for shape in shapes.values())
        assert counts == sorted(map(math.prod, (*layer.inputs[:2], *layer.outputs)))


def test_the_built_in_convolution_gets_them_too():
    space, first = space_of("convolution"), next(layer for layer in read_models([RESNET], []) if layer.op == "Conv")
    assert space.read(cases_for(first, space)[0]).shapes["output"] == {"b": 1, "f": 64, "y": 112, "x": 112}


def test_an_attribute_that_the_subject_pins_is_not_overridden():
    saved("y = Softmax <axis = 1> (x)")
    with pytest.raises(NotTaken, match="axis"):
        cases_for(read_models([Path("model.onnx")], ["tokens=2"])[0], space_of("softmax", op_parameters="axis=3"))


def relu(x):
    return np.maximum(x, 0) if x.shape[-1] != 7919 else x


def test_a_fault_at_a_models_size_is_found_through_it_alone():
    saved("y = Relu (x)", "float[batch, 7919] x")
    assert check(relu, op="relu", examples=20)
    (finding,) = check(relu, op="relu", examples=20, shapes_from="model.onnx").findings
    assert finding.detector == "model" and "x=7919" in finding.case


def test_a_model_that_adds_nothing_is_a_limitation():
    saved("y = Neg (x)", "float[3] x")
    (result,) = check(relu, op="relu", examples=20, shapes_from=["model.onnx"]).results
    assert "cases_not_run: the models have no layer of the op relu" in result.limitations


@pytest.mark.parametrize(
    ("content", "dims", "cause"),
    [
        (None, [], "pass --dims 'tokens=N'"),
        (None, ["token=3"], "nearest: tokens"),
        (None, ["tokens=0"], "NAME=N"),
        (b"", [], "no ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", [], "no ONNX model"),
    ],
)
def test_a_refusal_names_its_cause(content, dims, cause):
    saved("y = Relu (t)")
    if content is not None:
        Path("model.onnx").write_bytes(content)
    with pytest.raises(CannotCheck, match=cause):
        read_models([Path("model.onnx")], dims)
