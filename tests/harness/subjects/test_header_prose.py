"""A header's line is never dropped, and prose is never taken for one."""

from pathlib import Path

import pytest

from pitchspec.harness import CannotCheck
from pitchspec.harness.cli.options import _as_header
from pitchspec.harness.runs.configuration import settings_from
from pitchspec.harness.subjects.header.comments import MISTAKE, Entry, header_with_flags
from pitchspec.harness.subjects.header.keys import KEYS

HEADER = "// op: reorder\n// global_size: 1\n"
BODY = "KERNEL(fast)(__global float* input, __global float* output) {}\n"
VALUES = {
    "op": ["softmax", "mine.py:f"],
    "op_parameters": ["alpha=0.1|2 axis=any"],
    "layouts": ["input0=byxf output=input0", "weights = oiyx", "input0=nChw8c"],
    "dtypes": ["input0=F16|f32"],
    "global_size": ["OUTPUT_LENGTH / 4, 2; 8", "ceil_div(output_size_x, 4)"],
    "local_size": ["16, 1, 1"],
    "precondition": ["INPUT0_SIZE_X % TILE == 0 &&", "0"],
    "convention": ["clDNN"],
    "input_padding": ["zero"],
    "input_tail": ["any"],
    "output_tail": ["untouched"],
    "rounding": ["toward_zero"],
    "float_rounding": ["toward_zero"],
    "features": ["axes reverse"],
    "index_bits": ["64"],
    "accumulator": ["f16"],
    "tolerance": ["2.5"],
    "nan_policy": ["propagate", "propogate"],
    "operation_order": ["as_written"],
    "data": ["integers, reals"],
    "defines": ["FAST", "TILE=2|4 FAST", "N=(1 + 2)"],
    "include": ["../common", "inc"],
    "options": ["-DFAST=1", "-cl-fast-relaxed-math", "-D FAST (for speed)", "-w", "\n//    -DFAST"],
    "entry": ["fast"],
    "arguments": ["input0, output, OUTPUT_LENGTH"],
    "tensor_views": ["none", "offset, input1=offset+broadcast"],
    "in_place": ["output=input0|none"],
    "scratch_buffers": ["sums=f32(OUTPUT_LENGTH / 2)"],
    "zeroed_buffers": ["output"],
    "image_operands": ["input0=(4, 2, 2)"],
    "operand_shapes": ["input0=(rows, n) output=(rows)"],
    "host_rules": ["host.py:rules"],
    "like": ["convolution_gpu_bfyx_ref"],
    "sub_group_size": ["16"],
    "unconfirmed_guesses": ["arguments, global_size"],
}
LINES = [f"{key}: {value}" for key in KEYS for value in VALUES[key]]


def read(text, **flags):
    entries = header_with_flags(Path("k.cl"), text + BODY, [Entry(key, text, "flag") for key, text in flags.items()])
    if mistakes := [entry.text for entry in entries if entry.key == MISTAKE]:
        raise CannotCheck(mistakes[0])
    return [(entry.key, entry.text) for entry in entries]


@pytest.mark.parametrize("place", ["{header}#pragma once\n// {line}\n", "// {line}\nint n;\n{header}"])
@pytest.mark.parametrize(
    "line", [*LINES, "optoins: -DFAST", "OPTIONS -DFAST", "Local Size: 4", "format: input0=byxf", "output=yxfb"]
)
def test_a_line_outside_the_header_is_refused(place, line):
    with pytest.raises(CannotCheck, match=r"k\.cl:[14]: `.*` is not read as part of the header"):
        read(place.format(header=HEADER, line=line))


def test_a_line_is_refused_where_flags_give_the_rest():
    with pytest.raises(CannotCheck, match="is not read"):
        read("// options: -DFAST\n", op="relu", options="-w")


@pytest.mark.parametrize(
    ("line", "flags"), [("global size: 1", {}), ("// options: -DFAST", {}), ("local_size: 4", {"local_size": "8"})]
)
def test_a_line_that_would_change_nothing_is_let_be(line, flags):
    assert read(f"{HEADER}int n;\n// {line}\n", **flags) == read(HEADER, **flags)


@pytest.mark.parametrize(
    "line",
    [
        *("op: what to do", "Options: none", "options: - fast or slow", "data: the input", "entry: first"),
        *("Precondition: the buffer is aligned", "precondition: n > 0", "local_size: threads", "Layouts: any"),
        *("Arguments: input, output", "include: common.h", "tolerance: 1e-5", "Note: output = input", "output = x"),
        *("defines: the tile size", "accumulator: sum", "rounding: up", "Like: memcpy", "in_place: if true, reuse"),
    ],
)
def test_prose_outside_the_header_is_let_be(line):
    assert read(f"{HEADER}int n;\n// {line}\n") == read(HEADER)


PROSE = [
    *("In place: no", "In-place: yes, it may", "Host rules: see host.py", "Scratch buffers: none are needed"),
    *("NaN policy: ignored", "Operation order: rows first", "Tensor view: a slice", "Op parameters: alpha, beta"),
    *("Image operand: the source", "Zeroed buffers: not needed", "The parameters: source, target"),
]


@pytest.mark.parametrize("line", [*PROSE, "Parameters: source, target", "Parameters: n=4", "in_place: if true, reuse"])
def test_prose_above_the_header_is_not_claimed_by_a_later_key(line):
    assert read(f"// {line}\n{HEADER}") == read(HEADER)


@pytest.mark.parametrize("line", [*PROSE, "\n// Parameters: source, target"])
def test_prose_below_the_header_is_not_claimed_by_a_later_key(line):
    assert read(f"{HEADER}// {line}\n".replace("// \n", "\n")) == read(HEADER)


@pytest.mark.parametrize("line", [line for line in LINES if not line.startswith(("op:", "global_size:"))])
def test_a_key_may_be_spelt_with_spaces_and_come_first(line):
    key, _, value = line.partition(":")
    assert read(f"// {key.replace('_', ' ')}:{value}\n{HEADER}")[0][0] == key


@pytest.mark.parametrize(
    "line", ["nan_polcy: propagate", "inplace: output=input0", "op_params: alpha=1", "tensor view: offset", "optons: x"]
)
def test_a_misspelt_key_is_refused_above_the_header_too(line):
    with pytest.raises(CannotCheck, match="unknown header key"):
        read(f"// {line}\n{HEADER}")


def test_settings_may_still_allow_a_line_that_was_ignored():
    assert settings_from({"allow": "header_line_ignored, sub_group_width, tolerance"}).allow == ("tolerance",)


def test_repeated_preconditions_all_hold():
    assert _as_header({"precondition": ["A || B", "none", "C"]}) == {"precondition": "(A || B) && (C)"}
