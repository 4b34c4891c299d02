"""`--update-known-failures`, and the signatures by which a fault is known again."""

from pathlib import Path

import pytest

from pitchspec.harness import CannotCheck, check
from pitchspec.harness.diagnose.signature import Signature
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.runs.known import read_pins
from pitchspec.harness.runs.runner import Runner
from pitchspec.harness.runs.tasks import Check
from running import CASE, RIGHT, WRONG, write_kernel

pytestmark = pytest.mark.usefixtures("copying_kernels", "shared_workers")

KNOWN = Path("known.txt")
OVER_READ = "if (OUTPUT_SIZE_X == 3) { volatile float spare = input[from + 1000]; }"


def updated(*files):
    with Runner(Settings(known_failures=KNOWN, update_known_failures=True, examples=60)) as runner:
        return runner.run([Check(path=Path(file)) for file in files])


def rerun(body):
    return check(write_kernel(Path("k.cl"), body), known_failures=KNOWN, examples=60)


def test_it_writes_a_file_with_which_the_run_passes():
    assert updated("wrong.cl", "right.cl").exit_status == 1
    assert KNOWN.read_text() == f"wrong.cl: {CASE}\n    kind: wrong_value\n    elements: 1\n"
    assert check("wrong.cl", "right.cl", known_failures=KNOWN, examples=60).exit_status == 0


def test_it_keeps_comments_and_the_pins_of_other_kernels_and_drops_those_that_pass():
    other = f"other.cl: {CASE}\n    kind: crash\n"
    KNOWN.write_text(f"# Ours\r\nwrong.cl: {CASE}  # bug 7\n\nright.cl: {CASE}\n  kind: unwritten\n{other}")
    for _ in range(2):
        assert updated("wrong.cl", "right.cl").exit_status == 0
        assert (
            KNOWN.read_text() == f"# Ours\nwrong.cl: {CASE}  # bug 7\n    kind: wrong_value\n    elements: 1\n\n{other}"
        )


def test_a_stray_read_whose_value_shows_is_known_by_its_line():
    body = "output[to] = input[x == 2 ? from + 1 : from];"
    updated(write_kernel(Path("k.cl"), body))
    assert read_pins(KNOWN)[0].signature.at == (body,)


def test_the_same_text_on_another_path_is_a_new_fault():
    read = "{ volatile float spare = input[from + far]; }"
    paths = f"if (OUTPUT_SIZE_X < 8)\n{read}\nelse\n{read}\n{RIGHT}"
    updated(write_kernel(Path("k.cl"), f"const int far = 99999 * (OUTPUT_SIZE_X == 3);\n{paths}"))
    assert rerun(f"const int far = 99999 * (OUTPUT_SIZE_X == 3);\n{paths}").exit_status == 0
    assert rerun(f"const int far = 99999 * (OUTPUT_SIZE_X == 3 || OUTPUT_SIZE_X > 7);\n{paths}").exit_status == 1


def test_a_branch_whose_cases_are_spoiled_is_named():
    body = f"if (OUTPUT_SIZE_X == 3)\noutput[to] = 100;\nelse {RIGHT}"
    updated(write_kernel(Path("k.cl"), body))
    (result,) = rerun(body).results
    assert "known_failure: the known failure spoiled most cases of a branch at k.cl:10" in result.limitations


def test_a_fault_is_known_again_after_its_line_has_moved():
    updated(write_kernel(Path("k.cl"), f"{OVER_READ}\n{RIGHT}"))
    assert read_pins(KNOWN)[0].signature == Signature("invalid_read", at=(OVER_READ,))
    assert rerun(f"{RIGHT}\n\n  {OVER_READ.replace(' + ', '+')} // Later.").exit_status == 0


def test_a_fault_is_known_again_after_it_has_moved_to_other_cases():
    body = "if (OUTPUT_SIZE_X == WIDTH) { volatile float spare = input[from + 1000]; }"
    updated(write_kernel(Path("k.cl"), f"\n#define WIDTH 3\n{body}\n{RIGHT}"))
    report = rerun(f"\n#define WIDTH 5\n{body}\n{RIGHT}")
    assert report.exit_status == 0 and " x=5" in report.results[0].known[0].case


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{OVER_READ}\n{RIGHT}", f"if (OUTPUT_SIZE_X == 3) {{ volatile float other = input[-1000]; }}\n{RIGHT}"),
        (WRONG, f"if (x != 2) {RIGHT}"),
        (WRONG, "output[to] = OUTPUT_SIZE_X == 3 || x == 2 ? 100 : input[from];"),
    ],
)
def test_a_pinned_case_that_fails_in_another_way_is_a_new_fault(before, after):
    updated(write_kernel(Path("k.cl"), before))
    report = rerun(after)
    assert report.exit_status == 1 and "now fails in another way" in report.results[0].warnings[0]
    updated("k.cl")
    assert rerun(after).exit_status == 0


def test_a_signature_as_people_type_it():
    KNOWN.write_text(f"k.cl: {CASE}\n\n\tKind : Wrong_Value # why\n AT:  a = b; // #1 \nkernels: one,two\nelements:3")
    assert read_pins(KNOWN)[0].signature == Signature("wrong_value", ("one", "two"), ("a = b; // #1",), 3)
    KNOWN.write_text(f"k.cl: {CASE}\nkind: {CASE}")
    assert [pin.file for pin in read_pins(KNOWN)] == ["k.cl", "kind"]


@pytest.mark.parametrize("text", ["kind: crash", f"{CASE}\nelements: many"])
def test_a_file_that_cannot_be_read_is_left_alone(text):
    KNOWN.write_text(text)
    with pytest.raises(CannotCheck, match=r"known.txt:\d: "):
        updated("wrong.cl")
    assert KNOWN.read_text() == text


def test_it_needs_the_name_of_a_file():
    with pytest.raises(CannotCheck, match="--known-failures FILE"):
        Settings(update_known_failures=True)


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("if (OUTPUT_SIZE_X == 3) output[to] = 100; else if (OUTPUT_SIZE_Y == 5) output[to] = 200; else", 2),
        ("const int is_odd = (OUTPUT_SIZE_X == 3) | (OUTPUT_SIZE_Y == 5);\nif (is_odd) output[to] = 100; else", 1),
        ("if (OUTPUT_SIZE_X % 2 == 0) output[to] = 100; else if (OUTPUT_SIZE_X == 77) output[to] = 200; else", 2),
    ],
)
def test_faults_are_told_apart_by_their_branches(body, count):
    findings = check(write_kernel(Path("k.cl"), f"{body} {RIGHT}"), keep_going=True, examples=200).findings
    assert len(findings) == count, findings
