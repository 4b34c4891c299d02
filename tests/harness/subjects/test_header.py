import pytest
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.device.source.files import MAX_FILE_BYTES, MAX_INCLUDE_DEPTH
from pitchspec.harness import CannotCheck, Check, check
from pitchspec.harness.runs.known import read_pins
from pitchspec.harness.runs.tasks import checks_of
from pitchspec.harness.subjects.header.comments import MAX_COMMENT_LINES
from pitchspec.harness.subjects.header.keys import KEYS

LINES = [
    "op: reorder",
    "layouts: input0=bfyx|byxf output=yxfb",
    "dtypes: input0=f32 output=i8",
    "global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y * 2",
    "precondition: INPUT0_SIZE_X > 1 && INPUT0_SIZE_Y < 9",
]
MEANING = [
    (source, "i8:yxfb", "OUTPUT_SIZE_X", "OUTPUT_SIZE_Y * 2", "INPUT0_SIZE_X > 1", "INPUT0_SIZE_Y < 9")
    for source in ("f32:bfyx", "f32:byxf")
]
BODY = "\nKERNEL(k)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output) {}\n"
LICENCE = "Copyright (c) 2019 The Authors\n\nLicense: Apache-2.0, at\n    http://www.apache.org/licenses/LICENSE-2.0"


def slashes(lines, mark="// "):
    return "".join(f"{mark}{line}\n" for line in (lines.split("\n") if isinstance(lines, str) else lines))


PLAIN = slashes(LINES)
SMALL = "// op: reorder\n// global_size: 1\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("mes noyaux é") / "k.cl"

    def load(header, **flags):
        path.write_bytes((header + BODY).encode())
        return Check(path=path, header=flags).kernels()

    load.folder = path.parent
    return load


def meaning(kernels):
    return [tuple(map(str, (k.formats["input0"], k.formats["output"], *k.grids, *k.conditions))) for k in kernels]


SPELLINGS = {
    "plain": PLAIN,
    "block": "/*\n" + slashes(LINES, " * ") + " */",
    "bare block": "/* " + "\n   ".join(LINES) + " */",
    "box": "/" + "*" * 70 + "\n" + "".join(f" * {line:66}*\n" for line in LINES) + " " + "*" * 69 + "/",
    "a block a line": "".join(f"/* {line} */\n" for line in LINES),
    "doxygen": "/**\n" + slashes(LINES, "\t") + "**/",
    "three slashes": slashes(LINES, "///"),
    "crlf and bom": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "upper case": PLAIN.upper(),
    "lower case": PLAIN.lower(),
    "spacing": PLAIN.replace(":", "\t :  ").replace("=", " = ").replace("|", " | ").replace("\n", " \t\n"),
    "no-break spaces": PLAIN.replace(" ", "\u00a0"),
    "commas": PLAIN.replace(" output=", ", output="),
    "hyphen in a key": PLAIN.replace("global_size", "Global-Size"),
    "space in a key": PLAIN.replace("global_size", "global size"),
    "blank lines": PLAIN.replace("\n", "\n\n"),
    "empty comment lines": PLAIN.replace("\n", "\n//\n"),
    "any order": slashes(LINES[::-1]),
    "any order with blank lines": slashes(LINES[::-1]).replace("\n", "\n\n"),
    "licence above": f"/* {LICENCE} */\n\n{PLAIN}",
    "licence in the block": slashes(LICENCE) + PLAIN,
    "titles": f"// My reorder\n// ==========\n// Author: me\n{PLAIN}// ----------\n// It moves data about.\n",
    "after code": f'#pragma once\n#define S "// op: no"\n{PLAIN}',
    "other comments": f"// op: what to do\n#define N 1\n{PLAIN}\n// Note: slow\n// TODO: speed it up\n",
    "remarks": PLAIN.replace("\n", "  // why\n"),
    "hanging": PLAIN.replace(" output=", "\n//     output=").replace(" * 2", "\n//     * 2"),
    "operators first": PLAIN.replace(" &&", "\n// &&").replace("|byxf", "\n// |byxf").replace(" * 2", "\n// * 2"),
    "operators last": PLAIN.replace("&& ", "&&\n// ").replace("X, ", "X,\n// "),
    "backslash": PLAIN.replace(" &&", " \\\n &&"),
    "a key twice": PLAIN.replace(" output=yxfb", "\n// layouts: output=yxfb"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_means_the_same(load, name):
    kernels = load(SPELLINGS[name])
    assert meaning(kernels) == MEANING
    assert kernels[0].limitations == []


@given(st.data())
def test_spellings_combine(load, data):
    def one(*options):
        return data.draw(st.sampled_from(options))

    lines = [
        one(str, str.upper, str.lower)(line).replace(": ", one(":", " : ", ":\t")).replace("=", one("=", " = "))
        for line in data.draw(st.permutations(LINES))
    ]
    block = "/*\n" + slashes(lines, one(" * ", "", "\t")) + "*/\n"
    header = one("", slashes(LICENCE), f"/* {LICENCE} */\n") + one(block, slashes(lines, one("//", "  // ")))
    assert meaning(load(one("", "\ufeff") + header.replace("\n", one("\n", "\r\n", "\n\n")))) == MEANING


@given(st.lists(st.sampled_from([*(f"\n// {key}:" for key in KEYS), *LINES, *"=|,()\"'\\", "/*", "*/"]) | st.text()))
def test_any_header_is_read_or_refused(load, pieces):
    try:
        kernels = load(SMALL + " ".join(pieces))
    except CannotCheck as error:
        assert "k.cl" in str(error)
    else:
        assert kernels


def test_a_list_of_words_may_hang(load):
    (kernel,) = load("// op: index_select\n// features: axes\n//           reverse\n// global_size: 1\n")
    assert kernel.features == {"axes", "reverse"}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("layuots: input0=byxf", "unknown header key 'layuots'; nearest: layouts"),
        ("colour: red", "unknown header key 'colour'"),
        ("data types: input0=f16", "unknown header key 'data_types'; nearest: dtypes"),
        ("layouts input0=byxf", "with a colon"),
        ("convention cldnn", "with a colon"),
        ("local_size = 4", "with a colon"),
        ("global_size: 2", "given twice"),
        ("layouts: input0=byxf INPUT0=bfyx", "given twice"),
        ("defines: N=1 N=2", "given twice"),
        ("layouts: input0=bfxy_", "unknown layout 'bfxy_'; nearest: bfyx"),
        ("layouts: inptu0=bfyx", "'inptu0'; nearest: input0"),
        ("layouts: input0=bfyx, byxf", "no pair"),
        ("dtypes: input0=f23", "unknown element type 'f23'"),
        ("output_tail: zeros", "nearest: zero"),
        ("features: means", "nearest: mean"),
        ("tolerance: 0.5", "no number from 1"),
        ("precondition: 1, 1", "join conditions with &&"),
        ("precondition: INPUT0_SIZE_X = 1", "unexpected '='"),
        ("local_size: 1, 1, 1, 1", "more than 3 axes"),
        ("include: nowhere", "is no folder"),
        ("include: " + "n" * 5000, "is no folder"),
        ("like: convolution_gpu_bfyx", "nearest: convolution_gpu_bfyx_ref"),
        ("options: 'open", "quotation"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_told_with_its_file_and_line(load, line, complaint):
    with pytest.raises(CannotCheck, match=r"k\.cl:3: ") as error:
        load(f"{SMALL}// {line}\n")
    assert complaint in str(error.value)


@pytest.mark.parametrize(
    ("header", "complaint"),
    [
        (PLAIN.replace("reorder", "reodrer"), r"k\.cl:1: op: unknown op 'reodrer'; nearest: reorder"),
        (PLAIN.replace("op:", "opp:"), r"k\.cl:1: unknown header key 'opp'; nearest: op"),
        (slashes(LINES[1:]), "names no op"),
        ("// format: input0=byxf\n" + SMALL, r"k\.cl:1: unknown header key 'format'"),
        (f"{SMALL}int n;\n{PLAIN}", r"k\.cl:4: a file has one header"),
        (f"{SMALL}\n// Another\n{PLAIN}", r"k\.cl:5: a file has one header"),
        ("// op: reorder\n", "the grid is not given"),
        ("", "has no header"),
        (SMALL + "// layouts: input0=output output=input0\n", "circle"),
        (SMALL + "// defines: A=B B=A\n// precondition: A\n", "name itself"),
        (SMALL + "// defines: A=(A" + "+1" * 150 + ")\n// precondition: A\n", "name itself"),
        (SMALL + "// defines: " + " ".join(f"N{n}=0|1" for n in range(40)), "limit of 1024 variants"),
        (SMALL + "// words\n" * MAX_COMMENT_LINES, "limit of 2000 lines"),
        (SMALL + " " * MAX_FILE_BYTES, "limit of 1 MiB"),
        ("\0".join(SMALL), "UTF-16"),
    ],
    ids=lambda text: text[-24:].strip().replace("\0", ""),
)
def test_refusals(load, header, complaint):
    with pytest.raises(CannotCheck, match=complaint):
        load(header)


@pytest.mark.parametrize("said", ["macro 'INPUT0_SIZE_XX'", "name 'input0_size_xx'"])
def test_an_unknown_macro_is_no_zero_and_is_quoted_as_it_was_typed(load, said):
    load(SMALL + "// precondition: {} < 4\n".format(said.split("'")[1]))
    (result,) = check(load.folder / "k.cl").results
    assert result.status == "error"
    assert f"k.cl:3: precondition: unknown {said}; nearest: INPUT0_SIZE_X" in result.reason


def test_flags_replace_lines_and_add_to_pairs(load):
    assert meaning(load(slashes(LINES[1:]), op="reorder")) == MEANING
    (kernel,) = load(PLAIN, layouts="input0=fyxb", global_size="7", precondition="none")
    assert meaning([kernel]) == [("f32:fyxb", "i8:yxfb", "7")]


def test_variants_are_every_combination(load):
    kernels = load(SMALL + "// layouts: input0=bfyx|byxf\n// defines: TILE=2|4 FAST\n")
    assert [(str(k.formats["output"]), k.defines) for k in kernels] == [
        (form, {"TILE": tile, "FAST": "1"}) for form in ("f32:bfyx", "f32:byxf") for tile in "24"
    ]
    assert kernels[1].name.endswith("k.cl[input0=f32:bfyx,TILE=4]")


@pytest.mark.parametrize(
    ("flags", "tile"),
    [({}, 4), ({"defines": "TILE=8"}, 8), ({"options": "-DTILE=16"}, 16), ({"options": "-D TILE"}, 1)],
)
def test_the_grid_sees_a_macro_as_the_compiler_does(load, flags, tile):
    (kernel,) = load("// op: reorder\n// global_size: TILE\n#ifndef TILE\n#define TILE 4 // why\n#endif", **flags)
    assert kernel.grids[0]({}) == tile


def test_a_stand_in_does_not_hide_a_supplied_macro(load):
    header = "// op: convolution\n// global_size: 1\n// precondition: BIAS_TERM == 0\n"
    (kernel,) = load(header + "#ifndef BIAS_TERM\n#define BIAS_TERM 0\n#endif")
    assert kernel.conditions[0]({"BIAS_TERM": 1}) == 0


def test_includes_nest_up_to_the_limit(load):
    (folder := load.folder / "en têtes").mkdir()
    for n in range(MAX_INCLUDE_DEPTH):
        (folder / f"{n}.h").write_text(f'#include "{n + 1}.h"\n')
    (folder / f"{MAX_INCLUDE_DEPTH}.h").write_text("#define DEEP 5\n")
    header = "// op: reorder\n// global_size: DEEP\n// include: en têtes\n"
    assert load(header + '#include "1.h"')[0].grids[0]({}) == 5
    with pytest.raises(CannotCheck, match="deeper than the limit"):
        load(header + '#include "0.h"')


@pytest.mark.parametrize("guard", ["", "#pragma once\n"])
def test_an_include_cycle_needs_a_guard(load, guard):
    (load.folder / "loop.h").write_text(guard + '#include "loop.h"\n')
    (kernel,) = load(SMALL + '#include "loop.h"')
    assert ("#error" in kernel.template.source.text) == (not guard)


def test_a_folder_means_its_kernels_even_those_with_a_faulty_header(tmp_path):
    (tmp_path / "sous dossier").mkdir()
    files = {"a.cl": PLAIN, "sous dossier/é.CL": PLAIN, "typo.cl": PLAIN.replace("op:", "Operation:"), "lib.cl": BODY}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    checks, skipped = checks_of([tmp_path], {})
    assert {found.path.name for found in checks} == {"a.cl", "é.CL", "typo.cl"}
    assert [result.name for result in skipped] == [str(tmp_path / "lib.cl")]


@pytest.mark.parametrize(
    "text",
    [
        "my k.cl: v1 reorder x=3 data=ties",
        "\ufeff# pinned\r\n\r\n  my k.cl :\tv1  reorder x = 3 data=ties  # since May\r\n",
        "\"my k.cl\" 'v1 reorder x=3 data=ties'",
    ],
)
def test_known_failures_as_people_save_them(tmp_path, text):
    (tmp_path / "known.txt").write_bytes(text.encode())
    (pin,) = read_pins(tmp_path / "known.txt")
    assert (pin.file, str(pin.case)) == ("my k.cl", "v1 reorder x=3 data=ties")
