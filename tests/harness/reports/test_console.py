"""What the console says of one result and of many, and the SARIF log."""

import json
import threading
from dataclasses import replace

import pytest

from pitchspec.harness import Finding, Report, Result
from pitchspec.harness.model.result import FileCoverage
from pitchspec.harness.report import console
from pitchspec.harness.report.sarif import to_sarif
from running import pitchspec

FINDING = Finding(kind="data_race", message="a[0] races", case="v1 neg", source="k.cl:3: a[0] = i;\nsum.h:9: s = a[0];")
FILES = [FileCoverage(name=name, path=f"my kernels/{name}", lines={2: 1}, branches={}) for name in ("k.cl", "sum.h")]
FAILED = Result(name="lib sum", kernel="lib sum", status="failed", findings=[FINDING], files=FILES)


def shown(results, capsys, **options):
    report, display = Report(results=results, devices=[{"label": "cpu"}]), console.Display(**options)
    display.began(report, results)
    for result in results:
        display.finished(result)
    display.ended(report)
    out, err = capsys.readouterr()
    return out.splitlines(), err.splitlines()


def passes(count, **fields):
    gaps = "tolerance: the error bound is 2 times the derived one", "work_limit: {} cases were cut short"
    return [
        Result(name=f"lib op{n}", status="passed", cases=5, limitations=[gap.format(n) for gap in gaps], **fields)
        for n in range(count)
    ]


@pytest.mark.usefixtures("copying_kernels")
def test_a_clean_pass_is_two_lines_and_verbose_says_what_it_covered():
    words = "check", "right.cl", "--examples", 60, "--tensor-views", "none", "--input-padding", "zero"
    first, last = pitchspec(*words).stdout.splitlines()
    assert first.startswith("passed  right.cl: 60 cases") and last.startswith("1 passed; 60 cases; device: ")
    verbose = pitchspec(*words, "--verbose").stdout
    assert "covered: b 1 to" in verbose and "limited: input_padding" in verbose and "no_padding" not in verbose


def test_many_results_give_findings_then_a_table_then_each_limitation_once(capsys):
    out, err = shown([*passes(40), FAILED], capsys, as_table=True)
    firsts = [line.split()[0] for line in out if line[:1].strip()]
    assert firsts == ["device:", "failed", "failed", "passed", "limited:", "40"]
    assert "op39" in str(out) and out[-2] == "limited: work_limit: 0 cases were cut short [op0]; 39 more like it"
    assert len(err) == 40 and err[1].startswith("[2/41] passed lib op1: 5 cases")


def test_a_suite_is_one_row(capsys):
    out, err = shown(passes(30, suite="layouts"), capsys, as_table=True)
    assert out[1].startswith("passed  layouts: 150 cases") and len(out) == 4 and not err


def test_a_log_is_never_silent_for_long(monkeypatch):
    monkeypatch.setattr(console, "QUIET_SECONDS", 0.01)
    logged, lines = threading.Event(), []
    monkeypatch.setattr(console, "print", lambda line, **_: (lines.append(line), logged.set()), raising=False)
    display = console.Display()
    display.working(FAILED)
    with display:
        assert logged.wait(60)
    assert lines[0] == "[0/0] checking lib sum, 0 cases so far"


def places(result):
    found = (each["physicalLocation"] for each in result["locations"] + result["relatedLocations"])
    return [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in found]


def test_sarif_puts_a_finding_on_its_lines_or_else_on_its_kernel():
    wrong = replace(FINDING, kind="wrong_value", source="", kernels=["total"])
    files = [replace(FILES[0], text="// totals\n\nkernel void total (global float* a)")]
    others = Result(name="lib total", status="skipped", known=[wrong], files=files)
    (run,) = json.loads(to_sarif(Report(results=[FAILED, others])))["runs"]
    race, known = run["results"]
    assert places(race) == [("my%20kernels/k.cl", 3), ("my%20kernels/sum.h", 9)] and race["level"] == "error"
    assert places(known) == [("my%20kernels/k.cl", 3)] and known["suppressions"] and not race["suppressions"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["data_race", "wrong_value"]
    assert r"a\[0\] races" in race["message"]["text"] and "order.race" in race["message"]["text"]
