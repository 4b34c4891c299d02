"""The JSON and JUnit reports, and `compare` and `merge`."""

import dataclasses
import json
import os
from pathlib import Path

import pytest
from defusedxml import ElementTree
from hypothesis import given, strategies
from typer.testing import CliRunner

from pitchspec.harness import CannotCheck, Finding, Report, Result
from pitchspec.harness.cli.commands import app
from pitchspec.harness.model.result import INTERRUPTED
from pitchspec.harness.report.files import ReportFiles
from pitchspec.harness.report.junit import to_junit
from pitchspec.harness.report.stored import MAX_REPORT_BYTES, read_report, to_json
from support import ROOT

SAMPLE = ROOT / "tests/reports/schema1.json"
FAULT = Finding(kind="wrong_value", message="it is wrong", case="v1 reorder x=1")
STATES = {
    "passed": {"status": "passed"},
    "failed": {"status": "failed", "findings": [FAULT]},
    "crashed": {"status": "failed", "findings": [dataclasses.replace(FAULT, kind="crash")]},
    "known": {"status": "skipped", "known": [FAULT]},
    "skipped": {"status": "skipped"},
    "error": {"status": "error", "reason": "it does not build"},
    "interrupted": {"status": "error", "reason": INTERRUPTED},
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def result(name, state="passed", device="one"):
    return Result(name=name, device=device, **STATES[state])


def command(name, *reports, flags=()):
    """The exit status and the output, as the real command gives them."""
    for number, report in enumerate(reports):
        Path(f"{number}.json").write_text(to_json(report))
    done = CliRunner().invoke(app, [name, *(f"{number}.json" for number in range(len(reports))), *flags])
    return (2, str(done.exception)) if isinstance(done.exception, CannotCheck) else (done.exit_code, done.output)


def test_a_stored_report_of_schema_1_still_reads_and_nothing_is_lost():
    report = read_report(SAMPLE)
    assert [result.status for result in report.results] == ["passed", "failed", "skipped", "error"]
    assert report.findings[0].marks.wrong == list(range(16, 32))
    stored, written = json.loads(SAMPLE.read_text()), json.loads(to_json(report))

    def as_far_as(old, new):
        if isinstance(old, list):
            return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
        return {key: as_far_as(old[key], new[key]) for key in old} if isinstance(old, dict) else new

    assert as_far_as(stored, written) == stored


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_least_report_as_an_editor_saves_it(encoding):
    text = '{"schema": 1, "later": 0,\r\n"results": [{"name": "é", "status": "passed", "later": 0}]}\r\n'
    Path("r.json").write_bytes(text.encode(encoding))
    assert read_report(Path("r.json")).results == [Result(name="é", status="passed")]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "is not JSON"),
        (SAMPLE.read_bytes()[:500], "is damaged"),
        (b"\x80\x81\x82\x83", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        (b"[]", "not a report"),
        (b'{"schema": 1}', "not a report"),
        (b'{"schema": 2, "results": []}', "has schema 2, but this release reads only schema 1"),
        (b'{"schema": true, "results": []}', "has schema True"),
        (b'{"schema": 1, "results": [{"name": "k", "status": "fine"}]}', r"results\.0\.status"),
        (b'{"schema": 1, "results": [], "partial": "no"}', "damaged: partial"),
        (SAMPLE.read_bytes().replace(b'"failed"', b'"passed"'), "has findings, but is marked passed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_report_is_refused(content, complaint):
    Path("r.json").write_bytes(content)
    with pytest.raises(CannotCheck, match=complaint):
        read_report(Path("r.json"))


def test_a_missing_or_oversized_report_is_refused():
    with pytest.raises(CannotCheck, match="cannot read"):
        read_report(Path("r.json"))
    with open("r.json", "wb") as file:
        file.truncate(MAX_REPORT_BYTES + 1)
    with pytest.raises(CannotCheck, match="larger than the limit"):
        read_report(Path("r.json"))


def test_junit_has_a_test_case_for_each_result():
    root = ElementTree.fromstring(to_junit(read_report(SAMPLE)).encode())
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert sum(int(suite.get("skipped")) for suite in root) == 1
    assert [case[0].tag for case in root.iter("testcase")] == ["system-out", "failure", "skipped", "error"]
    assert root.find(".//failure").get("type") == "tail_not_zeroed"
    assert "replay: pitchspec check tail_lanes_not_zeroed.cl --case" in root.find(".//failure").text


def test_junit_keeps_to_the_schema_of_jenkins():
    """What junit-10.xsd requires of each element, and what else it allows."""
    totals = {"name", "tests", "failures", "errors"}
    attributes = {
        "testsuites": (set(), totals | {"time"}),
        "testsuite": (totals, {"time", "skipped"}),
        "property": ({"name", "value"}, set()),
        "testcase": ({"name"}, {"time", "classname"}),
        **dict.fromkeys(("failure", "error", "skipped"), (set(), {"type", "message"})),
        **dict.fromkeys(("properties", "system-out"), (set(), set())),
    }
    for element in ElementTree.fromstring(to_junit(read_report(SAMPLE)).encode()).iter():
        required, optional = attributes[element.tag]
        assert required <= set(element.attrib) <= required | optional, element.tag


def without_one_field(value):
    if isinstance(value, dict):
        for key in value:
            yield {other: item for other, item in value.items() if other != key}
            yield from (value | {key: less} for less in without_one_field(value[key]))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from ([*value[:place], less, *value[place + 1 :]] for less in without_one_field(item))


def test_a_report_with_any_field_missing_is_merged_or_refused():
    whole = json.loads(SAMPLE.read_text())
    whole["results"] = [each for each in whole["results"] if each["findings"]]
    for fields in without_one_field(whole):
        Path("less.json").write_text(json.dumps(fields))
        done = CliRunner().invoke(app, ["merge", "less.json", "--html", "m.html", "--junit", "m.xml"])
        assert isinstance(done.exception, SystemExit | CannotCheck | None), fields


@pytest.mark.parametrize("fields", [{}, {"partial": True}, {"error": "no device"}, {"shards": ["2/2"]}])
@pytest.mark.parametrize("states", [[], *([state] for state in STATES), ["passed", "skipped"]])
def test_junit_is_green_exactly_when_the_exit_status_is_0(states, fields):
    report = Report(results=[result(state, state) for state in states], **fields)
    root = ElementTree.fromstring(to_junit(report).encode())
    assert (not root.findall(".//error") + root.findall(".//failure")) == (report.exit_status == 0)


@given(
    strategies.text(strategies.characters(exclude_categories=()) | strategies.sampled_from("<&\"'\0\x1b\ufffe\udc80"))
)
def test_any_text_leaves_the_reports_readable(tmp_path_factory, text):
    text += "]]><&"
    paths = [tmp_path_factory.getbasetemp() / name for name in ("any.json", "any.xml")]
    ReportFiles(json=paths[0], junit=paths[1]).write(
        Report(results=[Result(name=text, status="error", reason=text, device=text)])
    )
    assert read_report(paths[0]).results[0].name == text.encode(errors="replace").decode()
    name = ElementTree.parse(paths[1]).find(".//testcase").get("name")
    assert name == text if text.isprintable() else name.endswith("]]><&")


@pytest.mark.parametrize("paths", [["."], ["nowhere/r.json"], ["r.json", "./r.json"], ["x" * 300]])
def test_a_path_that_cannot_take_a_report_is_refused(paths):
    with pytest.raises(CannotCheck):
        ReportFiles(**dict(zip(("json", "junit"), map(Path, paths), strict=False)))
    assert not os.listdir()


def test_a_report_is_replaced_whole_and_through_a_link():
    Path("old.json").write_bytes(SAMPLE.read_bytes())
    Path("link.json").symlink_to("old.json")
    with open("old.json") as reader:
        ReportFiles(json=Path("link.json")).write(Report(seed=7))
        assert reader.read() == SAMPLE.read_text()
    assert read_report(Path("old.json")).seed == 7
    assert sorted(os.listdir()) == ["link.json", "old.json"]


def test_a_report_that_cannot_be_written_spares_the_others_but_is_no_pass():
    report = Report(results=[result("k")])
    os.mkdir("gone")
    files = ReportFiles(json=Path("gone/r.json"), junit=Path("r.xml"), html=Path("r.html"))
    os.rmdir("gone")
    files.write(report)
    assert sorted(os.listdir()) == ["r.html", "r.xml"]
    assert (report.exit_status, report.error) == (2, "cannot write gone/r.json: No such file or directory")


@pytest.mark.parametrize(
    ("old", "new", "word", "status"),
    [
        ("passed", "passed", None, 0),
        ("failed", "failed", None, 0),
        *((old, "failed", "regression", 1) for old in ("passed", "skipped", "error", None)),
        ("passed", "known", "regression", 1),
        ("passed", "error", "regression", 1),
        *((old, "passed", "fixed", 0) for old in ("failed", "known", "error")),
        *(("failed", new, "changed", 0) for new in ("crashed", "known", "error")),
        *((old, new, "unchecked", 0) for old in ("passed", "failed") for new in ("skipped", "interrupted", None)),
        *((old, "passed", "new", 0) for old in ("skipped", "interrupted", None)),
    ],
)
def test_compare_across_devices(old, new, word, status):
    sides = (("one", old), ("two", new))
    reports = [Report(results=[result("same", device=d)] + ([result("k", s, d)] if s else [])) for d, s in sides]
    code, output = command("compare", *reports)
    assert [line.split()[0] for line in output.splitlines() if " -> " in line] == ([word] if word else [])
    assert code == status


def test_compare_pairs_results_of_the_same_device():
    results = [result("k", "passed", "one"), result("k", "failed", "two")]
    code, output = command("compare", Report(results=results), Report(results=results[::-1]))
    assert (code, output.splitlines()[-1]) == (0, "0 regressions")


def test_compare_is_no_pass_where_it_cannot_tell():
    old = Report(results=[result("k")])
    assert command("compare", old, Report(results=[result("k")], partial=True))[0] == 2
    assert command("compare", old, Report(results=[result("other")]))[0] == 2
    assert command("compare", old, Report(results=[result("k", "failed")], partial=True))[0] == 1


def shard(share, *names, **fields):
    return Report(results=[result(name, device=f"machine {share}") for name in names], shards=[share], **fields)


def test_merge_restores_the_order_and_writes_every_form():
    flags = ["--json", "m.json", "--junit", "m.xml", "--html", "m.html"]
    assert command("merge", shard("3/3", "c"), shard("1/3", "a", "d"), shard("2/3", "b"), flags=flags)[0] == 0
    assert [result.name for result in read_report(Path("m.json")).results] == list("abcd")
    assert ElementTree.parse("m.xml").getroot().get("tests") == "4"
    assert "Conforms" in Path("m.html").read_text()


@pytest.mark.parametrize(
    ("reports", "complaint"),
    [
        ([shard("1/3", "a"), shard("3/3", "c")], "missing shards: 2/3"),
        ([shard("2/2")], "missing shards: 1/2"),
        ([shard("1/2", "a"), shard("1/2", "a"), shard("2/2", "b")], "shards given twice: 1/2"),
        ([shard("1/1", "a"), shard("1/2", "a"), shard("2/2", "b")], "same number of shards"),
        ([shard("1/1", "a"), Report(results=[result("b")])], "same number of shards"),
        ([shard("1/2", "a"), shard("2/2", "b", seed=1)], "different seeds"),
        ([shard("1/2", "a"), shard("2/2", partial=True)], "not complete"),
        ([shard("1/2", "a"), shard("2/2", error="no device")], "no device"),
        ([shard("1/2"), shard("2/2")], "nothing ran"),
        ([Report(results=[result("a")])] * 2, "results given twice: a"),
    ],
)
def test_shards_that_make_no_whole_are_no_pass(reports, complaint):
    code, output = command("merge", *reports, flags=["--json", "m.json"])
    assert complaint in output
    assert code == read_report(Path("m.json")).exit_status == 2


def test_a_fault_wins_over_a_missing_shard():
    assert command("merge", Report(results=[result("a", "failed")], shards=["1/2"]))[0] == 1
