import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.device.build.tensor_macros import Vector
from pitchspec.harness import CannotCheck, Case, Check, check, op
from pitchspec.harness.generate.space import CaseSpace
from support import ROOT, vectors

pytestmark = pytest.mark.usefixtures("shared_workers")

EXAMPLE = ROOT / "examples/custom_layer"
XML = (EXAMPLE / "leaky_relu.xml").read_text()
GRID = '<WorkSizes global="X,Y,B*F"/>'
DEFINE = '<Define name="SLOPE" type="float" param="negative_slope" default="0.0"/>'
CASE = "b=2 f=3 y=5 x=7"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("layers") / "ma couche é")


def load(folder, xml, **flags):
    (folder / "layer.xml").write_bytes(xml.encode())
    return Check(path=folder / "layer.xml", header={"op": folder / "leaky_relu.py"} | flags).kernels()


def plan(kernel, settings=CASE):
    return CaseSpace(kernel).read(Case.parse(f"v1 {kernel.op.name} {settings}"))


def test_tensor_constants_are_upstreams(folder):
    for case in vectors("kernels/custom_layer_defines"):
        tensor = case["tensor"]
        xml = XML.replace("BFYX", tensor["layout"].upper())
        (kernel,) = load(folder, xml, dtypes=f"input0={tensor['dtype']}")
        stems = {"": "shape", "input0.lower.": "pad_lower", "input0.upper.": "pad_upper"}
        words = [
            f"{stem}{axis}={n}"
            for stem, key in stems.items()
            for axis, n in zip("bfyx", tensor.get(key, ()), strict=False)
        ]
        supplied = plan(kernel, " ".join(words)).macros
        found = {
            name: list(v.values) if isinstance(v, Vector) else v for name, v in supplied.items() if "INPUT0" in name
        }
        assert found == case["defines"], case["id"]


@pytest.mark.parametrize(
    ("element", "size", "local"),
    [
        ("", (210,), ()),
        (GRID, (7, 5, 6), ()),
        ('<WorkSizes global="((x + 3) / 4) * 4, b*f*010" local="4,1"/>', (8, 60), (4, 1)),
        ('<WorkSizes global="X - Y - 1, X / B * B, 1 + X % Y * F" local=""/>', (1, 6, 7), ()),
        ('<WorkSizes global="X" dim="input"/><WorkSizes global="Y"/>', (7,), ()),
    ],
)
def test_work_sizes(folder, element, size, local):
    supplied = plan(load(folder, XML.replace(GRID, element))[0]).macros
    assert (supplied["GLOBAL_WORKSIZE"].values, supplied["LOCAL_WORKSIZE"].values) == (size, local)
    assert (supplied["GLOBAL_WORKSIZE_SIZE"], supplied["NUM_INPUTS"]) == (len(size), 1)


@pytest.mark.parametrize(
    ("shape", "output", "size"),
    [
        ("b", "b", (0, 0, 2)),
        ("b, f", "b, f", (0, 2, 3)),
        ("b, f, y", "b, f, y", (2, 3, 5)),
        ("b, f, y", "b", (0, 0, 5)),
    ],
)
def test_an_inputs_letters_count_from_its_last_axis(folder, shape, output, size):
    low_rank = op(shape, output=output, name="low_rank")(lambda x: x)
    (kernel,) = load(folder, XML.replace(GRID, '<WorkSizes dim="input" global="F+B,Y,X"/>'), op=low_rank)
    sizes = " ".join(word for word in CASE.split() if word[0] in shape)
    assert plan(kernel, sizes).dispatches[0].global_size == size


def test_a_real_parameter_has_six_decimals(folder):
    assert plan(load(folder, XML)[0], "negative_slope=1.6e-06").macros["SLOPE"] == "0.000002"


@pytest.mark.parametrize(("second", "status"), [("staged - 1", "passed"), ("staged - (b < 1)", "failed")])
def test_a_second_output_data_and_an_internal_buffer(folder, second, status):
    both = op("b, f", "f", output=["b, f", "b, f"], name="both")(lambda x, weights: (x * weights, x - 1))
    (folder / "both.cl").write_text(f"""#define AT(T) (T##_OFFSET + b * T##_PITCHES[0] + f * T##_PITCHES[1])
__kernel void leaky_relu(__global float* x, __global float* y, __global float* w, __global float* z, __global float* t)
{{
    const int b = get_global_id(0), f = get_global_id(1);
    const float staged = t[b * INPUT0_DIMS[1] + f] = x[AT(INPUT0)];
    y[AT(OUTPUT0)] = staged * w[f];
    z[AT(OUTPUT1)] = {second};
}}""")
    more = """<Data name="weights" arg-index="2"/><Tensor arg-index="3" type="output" port-index="1"/>
    <Tensor arg-index="4" type="internal" port-index="0" size="INPUT0_DIMS[0] * INPUT0_DIMS[1]"/></Buffers>"""
    load(folder, XML.replace("</Buffers>", more).replace("leaky_relu.cl", "both.cl").replace("X,Y,B*F", "B,F"), op=both)
    report = check(folder / "layer.xml", op=both, examples=20)
    assert [result.status for result in report.results] == [status], report


def test_ports_formats_and_dim_with_several_inputs(folder):
    weights = '<Tensor arg-index="0" type="input" port-index="1" format="yxfb"/></Buffers>'
    xml = XML.replace('arg-index="0"', 'arg-index="2"').replace("</Buffers>", weights)
    (kernel,) = load(folder, xml.replace(GRID, '<WorkSizes global="B,F,X" dim="input,1"/>'), op="convolution")
    assert [item.value for item in kernel.dispatcher.stages[0].arguments] == ["weights", "output", "input0"]
    found = plan(kernel, "o=4 i=3 filter_x=2")
    assert found.dispatches[0].global_size == (4, 3, 2)
    assert found.macros["INPUT1_PITCHES"].values == (1, 4, 24, 12)
    assert "INPUT1_FORMAT_YXFB" in found.macros


def test_any_format_means_each(folder):
    formats = [(k.layouts["input0"].name, k.layouts["output"].name) for k in load(folder, XML.replace("BFYX", "ANY"))]
    assert formats == [(name, name) for name in ("bfyx", "byxf", "yxfb", "fyxb")]


@pytest.mark.parametrize(
    ("attributes", "name", "value"),
    [
        ('name="S" param="negative_slope" default="9"', "S", "-2.000000"),
        ('name="NEGATIVE_SLOPE" param="negative_slope"', "NEGATIVE_SLOPE", "-2.000000"),
        ('name="S" param="absent" default="9"', "S", "9"),
        ('name="S"', "S", ""),
        ('name="S 1 | 2"', "S", "1 | 2"),
        ('name="S(a, b) a &lt; b"', "S(a, b)", "a < b"),
        ('name="S INPUT0_DIMS"', "S", "INPUT0_DIMS"),
        ('name="S" type="int[]" default="1,2"', "S", "(int []){ 1,2 }"),
    ],
)
def test_defines(folder, attributes, name, value):
    (kernel,) = load(folder, XML.replace(DEFINE, f"<Define {attributes}/>"))
    assert plan(kernel, "negative_slope=-2.0").macros[name] == value


def test_only_the_first_compiler_options_count(folder):
    assert load(folder, XML.replace(GRID, '<CompilerOptions options="-w"/>'))[0].options == ("-cl-mad-enable",)


@pytest.mark.parametrize(
    "xml",
    [
        '\ufeff<?xml version="1.0" encoding="UTF-8"?>\r\n<!-- é -->\r\n' + XML.replace("\n", "\r\n"),
        "\n\nA title\n" + XML.replace('="', ' = " ').replace('"', "'"),
        "<!-- ---- A & B <c> ---- -->\n" + XML.replace('name="LeakyReLU"', 'name="a < b && c"'),
        XML.replace("BFYX", "bfyx").replace('filename="', 'filename=".\\'),
    ],
)
def test_files_as_people_save_them(folder, xml):
    assert plan(load(folder, xml)[0]).macros == plan(load(folder, XML)[0]).macros


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("SimpleGPU", "MVCL", ":1: <CustomLayer>: only type"),
        ('entry="leaky_relu"', "", ":2: <Kernel>: `entry` is missing"),
        ("leaky_relu.cl", "absent.cl", ":3: <Source>: cannot read"),
        ('param="negative_slope" default="0.0"', 'param="slope"', ":4: .*nearest: NEGATIVE_SLOPE"),
        ('type="float"', 'type="double"', ":4: <Define>: unknown type"),
        ('name="SLOPE"', 'name="S&#10;1&#10;#include &lt;x&gt;"', ":4: .*must be one line"),
        ('format="BFYX"', 'format="Bfyx"', ":7: <Tensor>: unknown format"),
        ('format="BFYX"', 'fromat="BYXF"', ":7: .*nearest: format"),
        ('arg-index="1"', 'arg-index="2"', ":8: .*arg-index 1 is missing"),
        ('arg-index="1"', 'arg-index="-1"', ":8: .*whole number"),
        ('"input" port-index="0"', '"input" port-index="1"', ":7: .*has no input 1"),
        ('type="output"', 'type="internal"', ":8: .*`size` is missing"),
        ('type="output"', 'type="internal" size="B*F"', ":8: .*is a product"),
        ('"output" port-index="0"', '"output" port-index="1"', ":8: .*has no output 1"),
        ('type="output"', 'type="input"', ":6: .*no <Tensor> is the output"),
        ("</Buffers>", '<Data name="w" arg-index="2"/></Buffers>', ":9: <Data>: .*no input called 'w'"),
        ("WorkSizes", "Worksizes", ":11: .*nearest: WorkSizes"),
        ("global=", 'dim="input 0" global=', ":11: .*`input,N`"),
        ("X,Y", "-X,Y", ":11: .*may hold only"),
        ("X,Y", "X&lt;&lt;1,Y", ":11: .*may hold only"),
        ("X,Y", "XY", ":11: global_size: unexpected"),
        ("X,Y", "X,Y,1", ":11: .*more than 3 axes"),
        ("</Kernel>", "", ":12: the XML cannot be read: <Kernel> at .*:2 is not closed"),
        ('entry="leaky_relu"', "entry=leaky_relu", ":2: .*not in quotes, in: <Kernel"),
        ('entry="leaky_relu"', "entry=\u201cleaky_relu\u201d", ":2: .*typographic"),
        ('entry="leaky_relu"', 'entry="leaky_relu', ":3: .*a quote is not closed, in: <Kernel"),
        ('entry="leaky_relu"', 'entry="a" entry="b"', ":2: .*duplicate attribute"),
        ("<Buffers>", "<!-- a -- b\n<Buffers>", ":6: .*a comment is not closed"),
        ("</CustomLayer>", "</CustomLayer>" + XML, ":12: .*a second layer"),
        ("<CustomLayer ", '<!DOCTYPE a [<!ENTITY e "x">]><CustomLayer ', ":1: the XML cannot be read: a DOCTYPE"),
        (XML, f"<Layers>{XML}</Layers>", ":1: <Layers>: the file must hold"),
        (XML, "", " holds no <CustomLayer>"),
        (XML, "<a>" * 100_000, ":1: .*past the limit"),
        (XML, "<a/>" * 100_000, ":1: .*past the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_told_with_its_file_and_line(folder, old, new, complaint):
    with pytest.raises(CannotCheck, match=rf"layer\.xml{complaint}"):
        load(folder, XML.replace(old, new))


@given(st.integers(0, len(XML)), st.integers(0, 12), st.text(max_size=4) | st.sampled_from(XML.split()))
def test_any_damage_is_read_or_refused(folder, start, length, text):
    try:
        kernels = load(folder, XML[:start] + text + XML[start + length :])
    except CannotCheck as error:
        assert "layer.xml" in str(error)
    else:
        assert kernels[0].has_own_macros


def test_sibling_layers_are_checked_and_replayed_apart(folder):
    load(folder, XML + XML.replace("LeakyReLU", "Fixed").replace('param="negative_slope"', ""))
    options = {"op": folder / "leaky_relu.py", "examples": 8}
    report = check(folder / "layer.xml", **options)
    verdicts = {result.name.rpartition(".xml")[2]: result.status for result in report.results}
    assert verdicts == {"[LeakyReLU]": "passed", "[Fixed]": "failed"}
    replayed = check(folder / "layer.xml", case=report.findings[0].case, **options)
    assert [result.status for result in replayed.results] == ["failed"]
    assert [
        k.name[-7:] for k in Check(path=folder / "layer.xml", header={"op": "reorder", "entry": "Fixed"}).kernels()
    ] == ["[Fixed]"]
    assert "pass --op" in check(folder / "layer.xml").results[0].reason


def test_array_attributes_and_several_sources_reach_the_device(folder):
    (folder / "affine.py").write_text("""from pitchspec.harness import op
@op("b, f, y, x", output="b, f, y, x", parameters={"k_0": [1, 2], "k_1": [0, -3], "gain": [1.0, 0.5]})
def affine(x, k_0, k_1, gain):
    return (x * k_0 + k_1) * gain
""")
    (folder / "first.cl").write_text(
        "#define AFFINE(v) (((v) * K[0] + K[1]) * G[0] * (GLOBAL_WORKSIZE[0] == INPUT0_DIMS[3]))"
    )
    source = (folder / "leaky_relu.cl").read_text().replace("value < 0 ? value * SLOPE : value", "AFFINE(value)")
    (folder / "second.cl").write_text(source)
    defines = '<Define name="K" type="int[]" param="k"/><Define name="G" type="float[]" param="gain"/>'
    xml = XML.replace(DEFINE, '<Source filename="second.cl"/>' + defines).replace("leaky_relu.cl", "first.cl")
    load(folder, xml.replace("BFYX", "BYXF"), op=folder / "affine.py")
    case = f"v1 affine {CASE} k_0=2 k_1=-3 gain=0.5 input0.lower.f=1 output.upper.x=2"
    for build in ("shared", "constants"):
        assert check(folder / "layer.xml", op=folder / "affine.py", case=f"{case} build={build}")
