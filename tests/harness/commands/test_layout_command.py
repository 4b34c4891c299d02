"""`pitchspec layout` and `pitchspec layouts`."""

import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.cli.commands import app
from pitchspec.reference import SpecError
from support import vectors


def output(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def facts(*arguments):
    return dict(re.split(r"  +", line) for line in output("layout", *arguments).split("\n\n")[0].splitlines())


def test_the_facts_of_a_padded_blocked_tensor():
    assert facts("nChw8c", "1,11,2,3", "--lower", "x=1", "--type", "F16", "--at", "f=9,x=1", "--offset", "75") == {
        "layout": "nChw8c",
        "other names": "b_fs_yx_fsv8 aBcd8b",
        "address": "b f/8 y x f%8",
        "shape": "b=1 f=11 y=2 x=3",
        "lower padding": "x=1",
        "host pitches": "x=1 y=4 f=8 b=128 (these do not give addresses)",
        "first element": "at offset 8",
        "span": "128 elements, 256 bytes of f16",
        "wasted": "62 elements, 48.4%",
        f"offset {(2 * 4 + 2) * 8 + 1}": "data at b=0 f=9 y=0 x=1",
        "offset 75": "tail at b=0 f=11 y=0 x=0",
    }


@pytest.mark.parametrize("shape", ["1,3,1,5", "1x3x1x5", "(1, 3, 1, 5)", " 1 3 1 5 ", "x=5,f=3", "F = 3, X = 5,"])
def test_a_shape_reads_the_same_however_it_is_written(shape):
    assert facts("bfyx", shape)["shape"] == "b=1 f=3 y=1 x=5"


def test_an_image_shows_its_size():
    assert facts("image_2d_weights_c4_fyx_b", "2,1,3,3")["image"] == "width=3 height=2 channels=4"


def test_a_trillion_elements_are_no_trouble():
    text = output("layout", "bfyx", "1000,1000,1000,1000", "--at", "999,998,997,996")
    assert "offset 999998997996" in text and "X asked for" in text and len(text) < 5000


def test_the_picture_goes_to_a_file_on_request(tmp_path):
    text = output("layout", "bfyx", "x=3", "--upper", "x=1", "--offset", "3", "--svg", str(tmp_path / "a.svg"))
    assert "offset 3: padding b=0 f=0 y=0 x=3 (asked for)" in (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert "###" not in text
    with pytest.raises(CannotCheck, match="cannot write"):
        output("layout", "bfyx", "x=3", "--svg", str(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["b_fs_yx_fvs16", "f=1"], "nearest: b_fs_yx_fsv16"),
        (["bfyx", "1,2,3"], "has axes b f y x"),
        (["bfyx", ""], "is not like"),
        (["bfyx", "1,,3,4"], "is not like"),
        (["bfyx", "1,2,3,x=4"], "is not like"),
        (["bfyx", "x=" + "9" * 5000], "at most 18 digits"),
        (["bfyx", "x=1,x=2"], "twice"),
        (["bfyx", "x=0"], "size of x"),
        (["oiyx", "x=1", "--lower", "x=1"], "can pad no axis"),
        (["bfyx", "x=1", "--type", "f80"], "unknown element type"),
        (["bfyx", "x=2", "--at", "x=2"], "outside"),
        (["bfyx", "x=2", "--at", "self=0"], "no axis 'self'"),
        (["bfyx", "x=2", "--at", "0,0"], "2 numbers"),
        (["bfyx", "x=2", "--offset", "2"], "outside"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises((CannotCheck, SpecError), match=message):
        output("layout", *arguments)


def test_the_list_has_every_layout_of_upstream():
    listed = [line.split()[0] for line in output("layouts").splitlines()[1:]]
    assert {case["layout"] for case in vectors("cldnn/layouts")} == set(listed[:45])


@pytest.mark.parametrize("command", [["layout", "bfyx", "x=1"], ["explain", "ic3ih5oc8kh3"]])
def test_neither_a_device_nor_the_search_is_loaded(command):
    script = (
        "import sys; from pitchspec.harness.cli.commands import app; app(standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "pyopencl", "hypothesis"} & set(loaded.split()) == {"numpy"}
