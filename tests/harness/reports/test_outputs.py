"""No output replaces a file that is not an earlier one of its form."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pitchspec.harness import CannotCheck, Report, Result
from pitchspec.harness.cli.commands import app
from pitchspec.harness.report.files import ReportFiles
from pitchspec.harness.report.stored import read_report, to_json
from running import CASE, pitchspec
from support import ROOT

pytestmark = pytest.mark.usefixtures("copying_kernels")
FORMS = ("json", "junit", "html", "sarif")
FOREIGN = [
    b'{"schema": 1, "results": [], "of": "another tool"}',
    b'<?xml version="1.0"?>\n<testsuites name="pytest tests"/>',
    b"<!DOCTYPE html><title>About pitchspec: a page</title>",
    b'<svg xmlns="http://www.w3.org/2000/svg"/>',
    b"\xff\xfe\0",
    b"[" * 10**5,
]


def command(*words):
    done = CliRunner().invoke(app, list(words))
    if isinstance(done.exception, CannotCheck):
        raise done.exception
    return done.exit_code


def store(name, *kernels, shards=()):
    results = [Result(name=kernel, status="passed", device="cpu") for kernel in kernels]
    Path(name).write_text(to_json(Report(results=results, shards=list(shards))))


@pytest.mark.parametrize("content", FOREIGN, ids=range(len(FOREIGN)))
@pytest.mark.parametrize(
    "words",
    [
        *(["merge", "a.json", f"--{form}"] for form in FORMS),
        ["export", "right.cl", "--case", CASE, "-o"],
        ["layout", "bfyx", "1,1,1,1", "--svg"],
    ],
    ids=lambda words: words[-1],
)
def test_another_file_is_kept(words, content):
    store("a.json", "a")
    Path("mine").write_bytes(content)
    with pytest.raises(CannotCheck, match="will not write over mine"):
        command(*words, "mine")
    assert Path("mine").read_bytes() == content


@pytest.mark.parametrize("form", FORMS)
def test_a_report_replaces_one_of_its_own_form_alone_however_it_was_saved(form):
    (path := Path("r")).write_text("\n")
    ReportFiles(**{form: path}).write(Report(seed=1))
    first = path.read_text()
    path.write_bytes(first.replace("\n", "\r\n").encode("utf-8-sig"))
    for other in set(FORMS) - {form}:
        with pytest.raises(CannotCheck, match="will not write over"):
            ReportFiles(**{other: path})
    ReportFiles(**{form: path}).write(Report(seed=1))
    assert path.read_bytes() == first.encode()


def test_a_stored_report_is_replaced_even_with_its_keys_sorted():
    Path("r").write_text(json.dumps(json.loads((ROOT / "tests/reports/schema1.json").read_text()), sort_keys=True))
    ReportFiles(json=Path("r")).write(Report(seed=77))
    assert read_report(Path("r")).seed == 77


def test_a_picture_and_an_export_replace_their_own():
    for words in (["layout", "bfyx", "1,1,1,1", "--svg", "p"], ["export", "right.cl", "--case", CASE, "-o", "e"]):
        assert [command(*words), command(*words)] == [0, 0]


def test_a_file_that_appears_during_the_run_is_kept():
    files, report = ReportFiles(json=Path("r")), Report()
    Path("r").write_text("mine")
    files.write(report)
    assert Path("r").read_text() == "mine" and "will not write over" in report.error


def test_standard_output_takes_a_report_and_keeps_what_it_holds():
    store("a.json", "a")
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert pitchspec("merge", "a.json", "--junit", "/dev/stdout", stdout=log).returncode == 0
    assert Path("log").read_text().startswith("earlier\n<?xml")


@pytest.mark.parametrize(
    "reports",
    [
        [("a", ["1/3"]), ("b", ["2/3"]), ("c", ["3/3"])],
        [("", ["1/2"]), ("b", ["2/2"])],
        [("a", []), ("b", []), ("c", [])],
        [("a", []), ("a", []), ("c", [])],
        [("ab", ["1/4", "2/4"]), ("cd", ["3/4", "4/4"])],
    ],
)
def test_merge_keeps_a_report_that_it_was_meant_to_merge_and_replaces_its_own(reports):
    names = [f"{number}.json" for number in range(len(reports))]
    for name, (kernels, shards) in zip(names, reports, strict=True):
        store(name, *kernels, shards=shards)
    first = Path(names[0]).read_text()
    for words in (["--json", *names], [*names, "--json", names[0]]):
        with pytest.raises(CannotCheck, match="will not write over 0"):
            command("merge", *words)
    assert Path(names[0]).read_text() == first
    status = command("merge", *names, "--json", "all.json")
    whole = Path("all.json").read_text()
    assert command("merge", *names, "all.json", "--json", "all.json") == status
    assert Path("all.json").read_text() == whole
    for name, (_, shards) in zip(names, reports, strict=True):
        store(name, f"new {name}", shards=shards)
    assert command("merge", *names, "--json", "all.json") == 0
    assert read_report(Path("all.json")).results[0].name == "new 0.json"


@pytest.mark.parametrize("shards", [[], ["1/2", "2/2"]])
def test_merge_replaces_the_output_of_a_release_that_named_no_files(shards):
    store("a.json", "a", shards=shards[:1])
    store("b.json", "b", shards=shards[1:])
    store("all.json", "b", "a", shards=shards)
    assert command("merge", "a.json", "b.json", "--json", "all.json") == 0
    assert read_report(Path("all.json")).merged_from == ["a.json", "b.json"]
