"""Work split among jobs, shards and devices; the time budget; settings; and how a run is shown."""

import json
import os
import pty
from contextlib import suppress
from pathlib import Path

import pytest

from numpy_backend import check_of, result_of, right
from pitchspec.harness import CannotCheck, check
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.runs.configuration import settings_from
from pitchspec.harness.runs.runner import Runner
from running import CASE, pitchspec, start, statuses

pytestmark = pytest.mark.usefixtures("copying_kernels")


def verdicts(name):
    return [{**result, "seconds": 0} for result in json.loads(Path(name).read_text())["results"]]


@pytest.mark.slow
def test_one_seed_gives_one_report_however_the_work_is_split():
    def run(name, *flags):
        for saved in Path(os.environ["PITCHSPEC_CACHE_DIR"]).glob("counterexamples/*"):
            saved.unlink()
        files = ["right.cl", "missing.cl", "wrong.cl"]
        return pitchspec("check", *files, "--examples", 10, "--seed", -5, "--json", name, *flags).returncode

    assert (run("whole.json"), run("jobs.json", "--jobs", 2)) == (1, 1)
    assert [run(f"{n}.json", "--shard", f"{n}/2") for n in (1, 2)] == [2, 1]
    assert pitchspec("merge", "2.json", "1.json", "--json", "merged.json").returncode == 1
    assert statuses(Path("whole.json")) == {"missing.cl": "error", "right.cl": "passed", "wrong.cl": "failed"}
    assert verdicts("whole.json") == verdicts("jobs.json") == verdicts("merged.json")
    assert json.loads(Path("merged.json").read_text())["error"] == ""
    # What was compared depends on the seed, so that its agreement means something.
    (other,) = check("right.cl", examples=10, seed=6).results
    (own,) = (result for result in verdicts("whole.json") if result["name"] == "right.cl")
    assert own["cases"] == other.cases >= 10 and own["coverage"] != other.coverage


@pytest.mark.slow
def test_shards_of_different_lists_do_not_merge():
    for shard, files in enumerate((["right.cl", "wrong.cl"], ["wrong.cl", "right.cl"]), 1):
        assert pitchspec("check", *files, "--case", CASE, "--shard", f"{shard}/2", "--json", shard).returncode == 0
    done = pitchspec("merge", 1, 2)
    assert done.returncode == 2
    assert "the shards are of different runs" in done.stderr


def test_several_devices_in_one_run():
    flags = ["--device", "cpu", "--device", "sanitizer", "--device", "CPU", "--json", "r.json"]
    done = pitchspec("check", "right.cl", "wrong.cl", "--case", CASE, *flags)
    labels = [device["label"] for device in json.loads(Path("r.json").read_text())["devices"]]
    found = [(result["device"], result["status"]) for result in verdicts("r.json")]
    assert ["sanitizer" in label for label in labels] == [False, True]
    assert found == [(label, status) for label in labels for status in ("passed", "failed")]
    assert "--device sanitizer" in verdicts("r.json")[3]["findings"][0]["replay"]
    assert all(f"[{label}]" in done.stdout for label in labels)
    assert "\x1b" not in done.stdout


def test_a_time_budget_ends_the_search_and_too_few_cases_are_no_pass():
    (starved,) = check("right.cl", time_budget=1e-3).results
    assert (starved.status, "the time budget ended" in starved.reason) == ("error", True)


@pytest.mark.parametrize(("launches", "status"), [(40, "error"), (400, "passed")])
def test_a_pass_within_a_time_budget_needs_a_hundred_cases(tmp_path, monkeypatch, launches, status):
    clock = [0]
    monkeypatch.setattr("time.time", lambda: clock[0])

    def ticking(x, y, rows, n, x0, xp, y0, yp):
        clock[0] += 1
        right(x, y, rows, n, x0, xp, y0, yp)

    result = result_of(check_of(tmp_path), ticking, examples=10**9, deadline=launches)
    assert (result.status, launches / 2 < result.cases <= launches + 1) == (status, True)
    assert "time budget" in result.reason + "".join(result.warnings)


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    shown = b""
    with start("check", "right.cl", "--case", CASE, stdout=theirs, env={"TERM": "xterm"}) as run:
        os.close(theirs)
        with suppress(OSError):  # How a pseudo-terminal says that it has ended.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert run.returncode == 0
    assert all(text in shown.decode() for text in ("━", "1/1", "1 passed; 1 case"))
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor is left hidden"


def test_settings_come_from_the_nearest_pyproject_and_flags_win(tmp_path):
    lines = ["\ufeff[tool.pitchspec]", "examples = 7", "seed = 3", 'known-failures = "k.txt"', 'device = "cpu"']
    Path("pyproject.toml").write_bytes("\r\n".join([*lines, 'require = "Pages, large"']).encode())
    Path("below").mkdir()
    wanted = Settings(examples=7, known_failures=tmp_path / "k.txt", device=("cpu",), require=("pages", "large"))
    assert settings_from({"seed": 0, "examples": None}, Path("below")) == wanted


def test_what_was_stored_for_oclgrind_still_opens():
    allowed = '["hidden_races", "Simulated_Only", "uninitialised_values", "oclgrind_disagrees", "atomics"]'
    Path("pyproject.toml").write_text(
        f'[tool.pitchspec]\ndevice = "Oclgrind"\nrequire = ["oclgrind"]\nallow = {allowed}'
    )
    assert settings_from({}, Path()) == Settings(device=("sanitizer",), allow=("sanitizer_only", "atomics"))
    Path("known.txt").write_text(f"crashing.cl: {CASE} launch=oclgrind")
    done = pitchspec("check", "crashing.cl", "--known-failures", "known.txt", "--examples", 1)
    assert "known invalid_read" in done.stdout, done.stdout + done.stderr
    (result,) = check("right.cl", case=f"{CASE} launch=oclgrind").results
    assert (result.status, result.sanitized) == ("passed", 1)


def test_the_command_reads_the_settings():
    Path("pyproject.toml").write_text('[tool.pitchspec]\nseed = 3\njson = "r.json"')
    pitchspec("check", "missing.cl")
    assert json.loads(Path("r.json").read_text())["seed"] == 3


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("exampels = 3", "examples"),
        ('examples = "3"', "examples cannot be '3'"),
        ("jobs = true", "jobs cannot be True"),
        ("device = [0]", "device cannot be"),
        ("jobs = 0", "jobs from 1"),
        ("time-budget = nan", "more than 0 seconds"),
        ('require = "pagez"', "pages"),
        ("examples =", "pyproject.toml: .*line 2"),
    ],
)
def test_bad_settings_are_refused(line, complaint):
    Path("pyproject.toml").write_text(f"[tool.pitchspec]\n{line}\n")
    with pytest.raises(CannotCheck, match=complaint):
        Runner(settings_from({}, Path()))
