"""benchdnn's descriptors, against its own parser and printer, and its batch files."""

import ctypes
import re
import sys

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from pitchspec.reference import PostOp, SpecError
from pitchspec.reference.selection import Problem, batch, parse_descriptor, patterns, read_batch
from pitchspec.reference.selection.options import OPTIONS
from support import vectors

EACH = pytest.mark.parametrize("case", vectors("kernels/benchdnn_descriptors"), ids=lambda case: case["text"])
IMPOSSIBLE = ["ic3oc8", "ic3ih2oc8kh5", "g2ic3ih5oc8kh3", "mbic3ih5oc8kh3"]
SMALL = "ic8ih5oc8kh3"


def fields(descriptor):
    """A descriptor in the terms of the vectors."""
    found = {"g": descriptor.groups or 1, "has_groups": descriptor.groups is not None, "name": descriptor.name}
    found |= {"mb": descriptor.batch, "ic": descriptor.in_features, "oc": descriptor.out_features}
    for name, axis in zip("dhw", descriptor.axes, strict=True):
        numbers = axis.input, axis.output, axis.kernel, axis.stride, axis.before, axis.dilation - 1
        found |= {key + name: number for key, number in zip("iokspd", numbers, strict=True)}
    return found


def parsed(text, upstream=False):
    try:
        return parse_descriptor(text, upstream=upstream)
    except SpecError as refusal:
        assert refusal.label == "benchdnn.descriptor"
        return None


@pytest.mark.rule("benchdnn.descriptor", "benchdnn.axes", "benchdnn.print")
@EACH
def test_upstreams_parser_and_printer_are_reproduced(case):
    descriptor = parsed(case["text"], upstream=True)
    assert (descriptor and fields(descriptor)) == case["parsed"]
    if descriptor:
        faithful = parsed(case["printed"], upstream=True) == descriptor
        assert (str(descriptor) if faithful else re.sub(r"p[dhw]0", "", str(descriptor))) == case["printed"]
        assert parsed(str(descriptor), upstream=True) == descriptor


@pytest.mark.rule("benchdnn.descriptor", "benchdnn.axes")
@EACH
def test_the_parser_departs_from_upstream_only_at_its_errata(case):
    descriptor, expected = parsed(case["text"]), case["parsed"]
    if case["text"] in IMPOSSIBLE:
        expected = None
    elif not expected and case["text"] != case["text"].lower():
        expected = fields(parse_descriptor(case["text"].lower(), upstream=True))
    elif case.get("erratum") == "K13":
        written = {name: int(number) for name, number in re.findall(r"p([hw])(\d+)", case["text"])}
        expected = dict(expected)
        for name, padding in (written if "iw" in case["text"] else {"w": written["h"]} | written).items():
            i, k, s, d = (expected[key + name] for key in "iksd")
            if f"o{name}" not in case["text"]:
                expected |= {f"p{name}": padding, f"o{name}": (i + 2 * padding - (k - 1) * (d + 1) - 1) // s + 1}
        assert expected != case["parsed"]
    assert (descriptor and fields(descriptor)) == expected


@st.composite
def descriptors(draw):
    pairs = [f"{key}{draw(st.sampled_from([2, 4, 12]))}" for key in ("ic", "oc")]
    optional = {"g": st.integers(1, 2), "mb": st.integers(1, 3)}
    for name in draw(st.sets(st.sampled_from("dhw"), min_size=1).map(sorted)):
        pairs += [f"i{name}{draw(st.integers(1, 12))}", f"k{name}{draw(st.integers(1, 3))}"]
        optional |= {key + name: st.integers(key == "s", 12 if key == "o" else 2).map(int) for key in "ospd"}
    pairs += [f"{key}{number}" for key, number in draw(st.fixed_dictionaries({}, optional=optional)).items()]
    name = draw(st.just("") | st.text(max_size=5).map("n{}".format))
    return parsed(draw(st.sampled_from(["", "_"])).join(draw(st.permutations(pairs))) + name) or reject()


@pytest.mark.rule("benchdnn.print")
@settings(max_examples=300)
@given(descriptors())
def test_printing_and_parsing_gives_the_descriptor_back(descriptor):
    assert parse_descriptor(str(descriptor)) == descriptor


KEYS = st.sampled_from(["g", "mb", "ic", "oc", "n", "_", "IH", *(key + name for key in "iokspd" for name in "dhw")])
NUMBERS = st.integers(-2, 9).map(str) | st.sampled_from(["", "-", "+3", "٣", "2147483647", "9" * 5000])
NEAR_DESCRIPTORS = st.lists(st.tuples(KEYS, NUMBERS).map("".join), max_size=4).map(lambda pairs: SMALL + "".join(pairs))


@pytest.mark.rule("benchdnn.descriptor")
@settings(max_examples=300)
@given(NEAR_DESCRIPTORS | st.text())
def test_any_text_gives_a_descriptor_or_a_refusal(text):
    if descriptor := parsed(text):
        assert parse_descriptor(str(descriptor)) == descriptor


@pytest.mark.rule("benchdnn.descriptor")
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ic3oc8", "ih comes to 0"),
        ("ic3ih2oc8kh5", "oh comes to -2"),
        ("g2ic3ih5oc8kh3", "ic is 3, which 2 groups cannot share"),
        (f"g0{SMALL}", "g comes to 0"),
        (f"{SMALL}dh-1", "dh comes to -1"),
        (f"{SMALL}mb2147483648", "mb comes to 2147483648"),
        (f"{SMALL}mb12345678901", "more than 10 digits"),
        (f"{SMALL}nlayer*0", "repeat count"),
        (f"{SMALL}pw1", "needs both iw and kw"),
        (f"{SMALL}x1", "character 13, but found 'x1'"),
    ],
)
def test_a_refusal_says_why(text, reason):
    with pytest.raises(SpecError, match=reason):
        parse_descriptor(text)


@pytest.mark.rule("benchdnn.problem")
def test_a_descriptor_becomes_a_problem():
    descriptor = parse_descriptor('g2mb3ic4oc6ih8oh4kh3sh2ph1iw9kw2dw2n"net:conv*4"')
    sizes = {"groups": 2, "batch": 3, "in_features": 4, "out_features": 6, "input": (8, 9), "kernel": (3, 2)}
    steps = {"stride": (2, 1), "dilation": (1, 3), "padding": ((1, 0), (0, 0))}
    assert descriptor.problem() == Problem(**sizes, **steps, bias=True, name="net:conv")
    assert (descriptor.problem().output, descriptor.repeats) == ((4, 6), 4)
    assert parse_descriptor("ic3iw9oc8kw3").problem().input == (9,)
    assert parse_descriptor("ic3ih1oc8kh1").problem().input == (1, 1)
    with pytest.raises(SpecError, match=r"benchdnn\.problem.*3-D"):
        parse_descriptor("ic3id4oc8kd3").problem()


@pytest.fixture
def read(tmp_path):
    """Write a batch file, and others beside it, and read it."""

    def read(text, **others):
        for name, content in {"main": text, **others}.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_batch(tmp_path / "main")

    return read


@pytest.mark.rule("benchdnn.options")
def test_options_hold_until_they_are_changed(read):
    layers, skipped = read(
        f"""{SMALL}
        --mb=7 --dir=FWD_I --attr=irmode=down;post_ops='sum:0.5;brelu:6;linear:2:-1e-1:3' mb3{SMALL}n"a*3"
        --alg=wino -v1 --allow-unimpl=true --cfg=f32_wino --mb=0 --attr= mb3{SMALL}
        --mb=9 --dir=BWD_D --match=x --reset {SMALL}"""
    )
    post_ops = (PostOp("sum", 0.5), PostOp("bounded_relu", alpha=6), PostOp("linear", 3, 2, -0.1))
    found = [(problem.batch, problem.bias, problem.post_ops, repeats) for problem, repeats, _ in layers]
    assert found == [(2, True, (), 1), (7, False, post_ops, 3), (3, False, (), 1), (2, True, (), 1)]
    assert not skipped


@pytest.mark.rule("benchdnn.problem")
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"--dir=BWD_WB {SMALL}", "backward"),
        (f"--cfg=u8s8u8s32 {SMALL}", "only f32"),
        (f"--attr=oscale=per_oc:2.25 {SMALL}", "output scales"),
        (f"--match=conv {SMALL}", "does not match conv"),
        (f"--dt=u8:s8:u8 {SMALL}", "only f32"),
        (f"--attr-zero-points=src:common:1 {SMALL}", "zero points"),
        (f"--attr-post-ops=relu+dw:k3s1p1 {SMALL}", "post-op dw:k3s1p1"),
        (f"--attr-post-ops=soft_relu:-1 {SMALL}", "post-op soft_relu:-1"),
        (f"--attr-post-ops=sum:1:2 {SMALL}", "post-op sum:1:2"),
        ("ic1oc1iw4294967311kw3", "iw comes to 4294967311"),
        ("ic3id4oc8kd3", "3-D"),
        ("ic3ih9oc8oh2kh3", "crops"),
    ],
)
def test_what_is_not_specified_is_skipped_with_its_reason(read, line, reason):
    (_,), (skipped,) = read(f"{SMALL}\n{line}")
    assert skipped.descriptor == line.split()[-1]
    assert reason in skipped.reason
    assert skipped.origin.endswith("main:2")


@pytest.mark.rule("benchdnn.options")
def test_lists_make_a_problem_of_each_combination(read):
    layers, (skipped,) = read(
        f"""--dir=FWD_B,FWD_D,BWD_W --mb=1,4 --dt=f32,bf16:bf16:f32,f32:f32:f32 --stag=axb,aBx16b --alg=wino
        --attr-post-ops=,sum:0.5+eltwise_relu:0.25,add:f32:per_oc --attr-fpmath=tf32 {SMALL}"""
    )
    fused = (PostOp("sum", 0.5), PostOp("relu", alpha=0.25))
    found = [(problem.bias, problem.batch, problem.post_ops) for problem, _, _ in layers]
    assert found == [(bias, size, post_ops) for bias in (True, False) for size in (1, 4) for post_ops in ((), fused)]
    assert all(word in skipped.reason for word in ("BWD_W", "bf16:bf16:f32", "add:f32:per_oc"))


@pytest.mark.rule("benchdnn.options")
@pytest.mark.parametrize(
    ("options", "bias", "post_ops"),
    [
        ("--dir=FWD_I --bia-dt=f32", True, ()),
        ("--dir=FWD_I --bia-dt=undef --attr-scales= --attr-post-ops=relu --attr-post-ops=", False, ()),
        ("--attr-post-ops=clip:0:6", True, (PostOp("bounded_relu", alpha=6),)),
        ("--attr-post-ops=sum:2:0:f32+tanh_dst", True, (PostOp("sum", 2), PostOp("tanh"))),
        ("--attr-post-ops=soft_relu:1", True, (PostOp("soft_relu", alpha=1),)),
        ("--allow-enum-tags-only=0 --impl=jit --strides=200x1x40x8::72x1x24x8 --cpu-isa-hints=prefer_ymm", True, ()),
    ],
)
def test_todays_options(read, options, bias, post_ops):
    (layer,), skipped = read(f"{options} {SMALL}")
    assert (layer.problem.bias, layer.problem.post_ops, skipped) == (bias, post_ops, [])


@pytest.mark.rule("benchdnn.options")
@pytest.mark.parametrize(
    ("options", "text", "printed"),
    [
        ("", SMALL, "ic8ih5oc8oh3kh3ph0"),
        ("--mb=3", 'g1_ic8iw5oc8kw3sw2n"a*2"', 'g1mb3ic8iw5oc8ow2kw3sw2pw0n"a*2"'),
        ("--dt=f32", "ic8ih1iw5oc8kh1kw3dw1", "ic8ih1iw5oc8oh1ow1kh1kw3ph0pw0dh0dw1"),
        ("--stag=axb --dir=FWD_I", SMALL, "--dir=FWD_I.--stag=axb.ic8ih5oc8oh3kh3ph0"),
    ],
)
def test_match_searches_the_problem_as_benchdnn_prints_it(read, options, text, printed):
    assert read(f"{options} --match=^{printed.replace('*', '[*]')}$ {text}").layers
    assert not read(f"{options} --match=^{printed.replace('*', '[*]')}.$ {text}").layers


PARTS = [
    *"ab.*^$+(|{",
    "[ab]",
    "[^a]",
    "[]a]",
    "[[:digit:]]",
    r"\(a\|b1\)",
    r"\(a*\)",
    r"\{2\}",
    r"\{1,2\}",
    r"\+",
    r"\.",
]


@pytest.mark.rule("benchdnn.options")
@pytest.mark.skipif(sys.platform != "linux", reason="the C library's matcher is the oracle")
@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS), max_size=5).map("".join), st.text("ab1.*+(]", max_size=6))
def test_a_pattern_matches_as_in_the_c_library(pattern, text):
    libc, compiled = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    try:
        found = patterns.search(pattern, text)
    except SpecError:
        reject()
    if libc.regcomp(compiled, pattern.encode(), 0):
        reject()
    assert found == (libc.regexec(compiled, text.encode(), 0, None, 0) == 0)
    libc.regfree(compiled)


def test_a_pattern_cannot_take_for_ever():
    assert not patterns.search(".*" * 200 + r"\(a*a*\)*b", "a" * 200)


@pytest.mark.rule("benchdnn.batch")
def test_lines_are_continued_and_a_quoted_path_may_have_spaces(read):
    text = (
        "--dir=FWD_B,\\\n  FWD_D # why\nic8ih5\\\n\n# gap\n oc8 \\\n kh3 --reset --batch=\"my nets\" --batch='my nets'"
    )
    layers, _ = read(text, **{"my nets": SMALL})
    assert [layer.origin.rpartition("/")[2] for layer in layers] == ["main:3", "main:3", "my nets:1", "my nets:1"]
    assert layers[0].problem == layers[2].problem == parse_descriptor(SMALL).problem()


@pytest.mark.rule("benchdnn.batch")
def test_an_include_is_read_in_place(read, tmp_path):
    (tmp_path / "nets").mkdir()
    others = {"nets/outer": "--batch=inner --mb=5", "nets/inner": f"\n{SMALL}"}
    layers, _ = read(f"--mb=4 --batch=nets/outer {SMALL} --batch=inner", **others)
    found = [(layer.problem.batch, layer.origin.removeprefix(f"{tmp_path}/")) for layer in layers]
    assert found == [(4, "nets/inner:2"), (5, "main:1"), (5, "nets/inner:2")]


CLEAN = f"--mb=4 --dir=FWD_D --attr=post_ops='sum;relu'\n{SMALL}n\"1*2\"\n--cfg=f32 g2{SMALL}ph1\n"


@pytest.mark.rule("benchdnn.batch")
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n \n\n\t").replace(" ", "\t"),
        CLEAN.replace(" ", "\xa0").rstrip(),
        CLEAN.upper(),
        CLEAN.lower(),
        "# Größen\n" + CLEAN.replace("\n", f" #{SMALL} --mb=1\n"),
        CLEAN.replace("post_ops='sum;relu'", "\"post_ops='sum;relu'\""),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    clean = [layer[:2] for layer in read(CLEAN).layers]
    assert len(clean) == 2
    assert [layer[:2] for layer in read(text).layers] == clean


@pytest.mark.rule("benchdnn.batch", "benchdnn.options")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ic3oc8", "in 'ic3oc8', ih comes to 0"),
        ("--dri=FWD_B", "nearest: --dir"),
        ("--mb 4", "--mb=VALUE"),
        ("--mb=-1", "not a whole number"),
        ("--dir=FWD", "unknown direction"),
        ("--cfg=float", "not element types"),
        ("--attr=post_ops='sum", "not settings"),
        ("--attr=postops='sum'", "nearest: post_ops"),
        ("--attr=post_ops='gleu'", "unknown post-op"),
        ("--attr=post_ops='sum:0,5'", "must be sum:scale"),
        ("--attr=post_ops='sum:1:2'", "must be sum:scale"),
        (r"--match=\(a\)\1", "back-references"),
        ("--dt=f32:f32", "one element type, or three"),
        ("--batch=missing", "no file 'missing'"),
        ("--batch=.", "no file '.'"),
        ("--batch=main", "includes itself"),
        ("# Größen", "not UTF-8"),
    ],
)
def test_an_error_names_file_line_and_cause(read, line, cause):
    with pytest.raises(SpecError, match=rf"main:3: .*{re.escape(cause)}"):
        read(f"{SMALL}\r\n\r\n{line}\r\n".encode("latin-1"))


@pytest.mark.rule("benchdnn.batch")
def test_a_missing_or_empty_file_is_refused(read, tmp_path):
    with pytest.raises(SpecError, match="main holds no descriptor"):
        read("# nothing\n--mb=1")
    with pytest.raises(SpecError, match=r"cannot read .*missing: No such file"):
        read_batch(tmp_path / "missing")


def chain(length, copies):
    """Files that each include the next."""
    return {f"f{n}": f"--batch=f{n + 1}\n" * copies for n in range(length)} | {f"f{length}": ""}


@pytest.mark.rule("benchdnn.limits")
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (chain(batch.MAX_DEPTH, 1), "nested more than"),
        (chain(10, 100), "files are read"),
        ({"f0": "--batch=f1 " * 2, "f1": "#" * (batch.MAX_BYTES // 2)}, "bytes"),
        ({"f0": f"--mb=1,2\n{SMALL}\n" * 51}, "f0:102: there are more than"),
        ({"f0": f"--dir=FWD_B,FWD_I --mb={','.join(map(str, range(600)))} {SMALL}"}, "combinations"),
        ({"f0": f"{SMALL}n" + "a" * batch.MAX_WORD_LENGTH}, "a word is longer"),
    ],
)
def test_a_blow_up_is_refused(read, files, cause, monkeypatch):
    monkeypatch.setattr(batch, "MAX_PROBLEMS", 100)
    with pytest.raises(SpecError, match=rf"benchdnn\.limits.*{cause}"):
        read("--batch=f0", **files)


VALUES = st.text("sumrel'\":;=.*[]-^$019\x00", max_size=12)
NEAR_OPTIONS = st.tuples(st.sampled_from([*(f"{key}=" for key in OPTIONS), "--attr=post_ops="]), VALUES).map("".join)


@pytest.mark.rule("benchdnn.batch")
@given(st.lists(NEAR_OPTIONS | NEAR_DESCRIPTORS, max_size=3).map(" ".join).map(str.encode) | st.binary())
def test_any_file_gives_problems_or_a_refusal(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.batch"
    path.write_bytes(content + f"\n{SMALL}".encode())
    try:
        assert any(read_batch(path))
    except SpecError as refusal:
        assert re.match(r"benchdnn\.\w+: .*any\.batch:\d+: ", str(refusal))
