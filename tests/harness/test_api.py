import pytest
from hypothesis import find, given, settings

from pitchspec import harness
from pitchspec.harness import CannotCheck, Case, cases, check, op, run
from support import ROOT

pytestmark = pytest.mark.usefixtures("shared_workers")

GOOD = ROOT / "harness/templates/reorder.cl"


@pytest.fixture
def faulty(tmp_path):
    (tmp_path / "faulty.cl").write_text(
        GOOD.read_text().replace("INPUT0_GET_INDEX(b, f, y, x)", "INPUT0_GET_INDEX(b, f, y, x % 4)")
    )
    return tmp_path / "faulty.cl"


def test_every_public_name_is_there():
    assert all(callable(getattr(harness, name)) for name in harness.__all__)


def test_a_failed_report_is_false_explains_itself_and_replays(faulty):
    report = check(faulty, examples=50)
    (finding,) = report.findings
    assert (bool(report), report.exit_status, finding.kind) == (False, 1, "wrong_value")
    assert dict(Case.parse(finding.case).settings)["x"] == 5
    assert finding.replay in repr(report)
    assert check(faulty, case=Case.parse(finding.case)).findings[0].message == finding.message
    assert check(GOOD, case=finding.case).results[0].cases == 1


def test_what_could_not_be_checked_is_false(tmp_path):
    reports = [check(), check(tmp_path / "absent.cl"), check(GOOD, global_size="1 +")]
    assert [(bool(report), report.exit_status) for report in reports] == [(False, 2)] * 3


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: check(GOOD, exampels=3), TypeError),
        (lambda: check(GOOD, examples=0), CannotCheck),
        (lambda: check(GOOD, device="no such device"), CannotCheck),
        (lambda: run("no such suite"), CannotCheck),
        (lambda: run(op="reorder"), TypeError),
        (lambda: cases(GOOD, layuots="input0=bfyx"), CannotCheck),
    ],
)
def test_bad_arguments_raise(call, error):
    with pytest.raises(error):
        call()


def test_options_may_be_mappings_and_ops():
    @op("b, f, y, x", output="b, f, y, x")
    def negated(x):
        return -x

    report = check(GOOD, op=negated, layouts={"output": ["byxf", "yxfb"]}, defines={"N": 1}, case="v1 negated x=4")
    assert [(result.formats["output"], result.status) for result in report.results] == [
        ("f32:byxf", "failed"),
        ("f32:yxfb", "failed"),
    ]


def test_run_replays_a_case_of_a_suite():
    (result,) = run(case="v1 index_select kernel=index_select/f32 f=3 indices=2").results
    assert (result.name, result.status, result.cases) == ("index_select/f32", "passed", 1)


@settings(max_examples=30)
@given(cases(GOOD, precondition="INPUT0_SIZE_X % 4 == 3", data="reals ties"))
def test_cases_meet_the_header(case):
    values = dict(case.settings)
    assert (values["x"] % 4, values["data"] in ("reals", "ties")) == (3, True)
    assert Case.parse(str(case)) == case


def test_cases_reach_each_variant_and_can_be_run(faulty):
    def is_wanted(case):
        values = dict(case.settings)
        return values["input0"] == "f32:yxfb" and values["x"] > 4 and values.get("data") == "reals"

    case = find(
        cases(faulty, layouts="input0=bfyx|yxfb"), is_wanted, settings=settings(phases=["generate"], max_examples=500)
    )
    assert check(faulty, layouts="input0=bfyx|yxfb", case=case).exit_status == 1
