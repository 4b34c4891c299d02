"""Pinned failures, and counterexamples saved from earlier runs."""

from pathlib import Path

import pytest

from pitchspec.harness import CannotCheck, Case, Check, check
from pitchspec.harness.runs.known import Pin, read_pins
from running import CASE, RIGHT, write_kernel

pytestmark = [pytest.mark.usefixtures("copying_kernels"), pytest.mark.usefixtures("shared_workers")]
PASSING_CASE = CASE.replace("x=3", "x=2")


def pinned(text, *files):
    Path("known.txt").write_text(text)
    return check(*files, known_failures="known.txt", examples=10)


def test_a_pinned_failure_is_a_skip_and_is_searched_round():
    report = pinned(f"wrong.cl: {CASE}\nwrong.cl: {PASSING_CASE}", "wrong.cl")
    (result,) = report.results
    assert (report.exit_status, result.status) == (0, "skipped") and result.detectors["shapes"]
    assert [(finding.kind, finding.case) for finding in result.known] == [("wrong_value", CASE)]
    assert result.unexpected_passes == [PASSING_CASE]
    assert f"unexpected pass of a known failure: {PASSING_CASE}" in repr(report)
    assert "1 known failure passed" in repr(report)


def test_a_pin_hides_no_other_fault():
    write_kernel(Path("wrong.cl"), "output[to] = x == 2 || y == 1 ? 100 : input[from];")
    (finding,) = pinned(CASE, "wrong.cl").findings
    assert " y=2 x=1" in finding.case


def test_pins_that_pass_or_do_not_apply_hide_nothing():
    pins = [f"wrong.cl: {PASSING_CASE}", f"other.cl: {CASE}", f"wrong.cl: {CASE} z=2", CASE.replace("f32", "f16")]
    report = pinned("\n".join(pins), "wrong.cl")
    (result,) = report.results
    assert (report.exit_status, result.known, result.unexpected_passes) == (1, [], [PASSING_CASE])
    assert "a known failure could not be run" in result.warnings[0]
    renamed, retyped = report.warnings
    assert renamed.startswith("known.txt:2: ") and "other.cl was not checked" in renamed
    assert retyped.startswith("known.txt:4: ") and "f16" in retyped


def test_a_file_as_people_save_it():
    lines = ["\ufeff# Pinned", "", f"  a b/k.cl :\t{CASE}  # why", f"k.cl '{CASE}'", CASE.replace("x=3", "x = 3"), ""]
    Path("known.txt").write_bytes("\r\n".join(lines).encode())
    assert [pin[:2] for pin in read_pins(Path("known.txt"))] == [
        (f, Case.parse(CASE)) for f in ("a b/k.cl", "k.cl", "")
    ]


@pytest.mark.parametrize(
    ("before", "file"),
    [("    case:", ""), ("k.cl: Case:", "k.cl"), ("replay: pitchspec check 'a b.cl' -D N=1 --case", "a b.cl")],
)
def test_a_line_of_a_report_may_be_pasted_whole(before, file):
    Path("known.txt").write_text(f"{before} '{CASE}'")
    assert read_pins(Path("known.txt")) == [Pin(file, Case.parse(CASE), "known.txt:1", (1,))]


@pytest.mark.parametrize("line", ["wrong.cl", f"{CASE} stray", CASE.replace("v1", "v7"), "v1 " * 5000])
def test_a_bad_line_is_refused_by_its_number(line):
    Path("known.txt").write_text(f"{CASE}\n{line}\n")
    with pytest.raises(CannotCheck, match=r"^known\.txt:2: "):
        read_pins(Path("known.txt"))


def test_a_pin_names_its_file_by_the_end_of_its_path(tmp_path):
    (kernel,) = Check(path=tmp_path / "wrong.cl").kernels()
    names = {"": True, "./wrong.cl": True, f"..\\{tmp_path.name}\\wrong.cl": True, "x/wrong.cl": False, "ong.cl": False}
    assert {name: Pin(name, Case.parse(CASE), "").concerns(kernel) for name in names} == names


def test_a_counterexample_is_tried_first_in_the_next_run():
    (first,) = check("wrong.cl", examples=10).findings
    (again,) = check("wrong.cl", examples=10, seed=1).results
    assert first.detector != "saved"
    assert (again.detectors, again.findings[0].case) == ({"saved": 1}, first.case)
    assert check("wrong.cl", examples=10, seed=2, keep_going=True).findings[0].detector == "saved"
    write_kernel(Path("wrong.cl"), RIGHT)
    (mended,) = check("wrong.cl", examples=10).results
    assert (mended.status, mended.detectors["saved"]) == ("passed", 1)
    assert mended.cases >= 10
