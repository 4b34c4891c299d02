"""`pitchspec audit`, on a toy library that comes in by the entry point."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

from running import pitchspec
from support import ROOT

pytestmark = pytest.mark.slow

TOY = ROOT / "tests/toy_library"
SHORT_TAIL = "if (i < n)", "if (i < n && i != 2)"
NO_OFFSET = "x + from)", "x + from / 2 * 2)"


@pytest.fixture
def audit(layered_runtime, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(TOY))
    shutil.copytree(TOY / "kernels", "k")

    def run(*words, report="r.json"):
        done = pitchspec("audit", "toy", "k", "--jobs", 1, "--json", report, *words)
        return done, json.loads((tmp_path / report).read_text())

    return run


def plant(*edits, file="k/twice.cl"):
    with open(file) as source:
        text = source.read()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    with open(file, "w") as source:
        source.write(text)


def test_a_sound_library_passes_with_one_result_for_each_op(audit):
    done, report = audit("--jobs", 2)
    twice, total = report["results"]
    assert done.returncode == 0 and "] passed toy total: " in done.stderr, done.stdout
    assert [(result["name"], result["kernels"]) for result in report["results"]] == [
        ("toy twice", ["twice_1", "twice_4"]),
        ("toy total", ["total"]),
    ]
    assert report["unreached"] == ["idle"] and twice["coverage"]["declined"] == "f16,f16"
    assert twice["sanitized"] == twice["cases"] and not twice["warnings"]
    assert any("at a width of 32" in line for line in total["limitations"])
    assert twice["detectors"]["each_kernel"] == 2 and "calls_left_out: no row is 7 long" in twice["limitations"]


def test_an_op_with_no_routine_is_named(audit, tmp_path):
    (tmp_path / "k/thrice.op").touch()
    done, report = audit("--examples", 100)
    statuses = {result["name"]: result["status"] for result in report["results"]}
    assert statuses == {"toy thrice": "skipped", "toy twice": "passed", "toy total": "passed"}
    assert done.returncode == 0 and "no routine calls it" in done.stdout


def test_dtype_leaves_the_other_types_out(audit):
    done, report = audit("--dtype", "F16")
    assert done.returncode == 2 and [(each["name"], each["status"]) for each in report["results"]] == [
        ("toy twice", "skipped")
    ]


@pytest.mark.parametrize("habit", ["cpu_refuses_offsets", "cpu_ignores_offsets"])
def test_a_view_that_the_cpu_backend_does_not_take_is_no_fault_and_hides_none(audit, tmp_path, habit):
    plant(NO_OFFSET)
    (tmp_path / "k" / habit).touch()
    done, report = audit("--op", "twice")
    assert done.returncode == 0 and any("no valid calls" in line for line in report["results"][0]["limitations"])
    done, _ = audit("--case", "v1 twice input0=f32:bfyx n=4 input0.offset=1")
    assert done.returncode == 2 and "no valid call" in done.stdout
    plant(SHORT_TAIL)
    assert [finding["kind"] for finding in audit("--op", "twice")[1]["results"][0]["findings"]] == ["unwritten"]


@pytest.mark.parametrize(("answer", "kinds"), [("go on", []), ("give up", ["unwritten"]), ("abort", ["invalid_call"])])
def test_a_host_that_is_refused_a_buffer_is_judged_by_what_it_does_next(audit, tmp_path, answer, kinds):
    (tmp_path / "k/probe").write_text(answer)
    done, report = audit("--case", "v1 total n=3")
    assert [finding["kind"] for finding in report["results"][0]["findings"]] == kinds, done
    assert done.returncode == bool(kinds) and "clCreateSubBuffer fails" in done.stdout


def test_a_host_that_survives_a_fork_is_started_once_however_often_it_aborts(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_SURVIVES_FORK", "1")
    plant(NO_OFFSET)
    (tmp_path / "k/abort").touch()
    _, report = audit("--op", "twice", "--examples", 2000)
    assert {finding["kind"] for finding in report["results"][0]["findings"]} == {"crash", "wrong_value"}
    assert (tmp_path / "starts").read_text() == "."


@pytest.mark.parametrize("variable", ["TOY_SURVIVES_FORK", "TOY_OTHER"])
def test_a_host_is_called_on_sizes_that_are_too_large_to_compute(audit, tmp_path, monkeypatch, variable):
    monkeypatch.setenv("TOY_LARGE_CASES", "1")
    monkeypatch.setenv(variable, "1")
    (scratch := tmp_path / "k/scratch").write_text(str(4 * 10**8))
    done, report = audit("--op", "twice")
    assert done.returncode == 0 and report["results"][0]["detectors"]["dry"] == 1  # The other fits into no buffer.

    scratch.write_text(str(4 * 10**8 - 1))
    _, report = audit("--op", "twice", "--update-known-failures", "--known-failures", "known.txt")
    (finding,) = report["results"][0]["findings"]
    assert finding["case"].endswith("n=100000000 launch=dry") and "clCreateSubBuffer fails" in finding["message"]
    assert audit("--case", finding["case"])[0].returncode == 1
    assert audit("--op", "twice", "--known-failures", "known.txt")[0].returncode == 0

    scratch.unlink()
    done, report = audit("--case", finding["case"])
    assert done.returncode == 0 and not report["results"][0]["kernels"]
    assert "cases_not_run: with launch=dry, no kernel is run" in report["results"][0]["limitations"]


@pytest.mark.parametrize(("factor", "kinds"), [(2, []), (3, ["wrong_value"])])
def test_a_large_case_is_run_for_a_kernel_that_no_other_reaches(audit, tmp_path, monkeypatch, factor, kinds):
    monkeypatch.setenv("TOY_LARGE_CASES", "1")
    source = (tmp_path / "k/twice.cl").read_text().partition("\n\n")[0]
    (tmp_path / "k/long.cl").write_text(source.replace("twice_1", "twice_long").replace("2 *", f"{factor} *"))
    (result,) = audit("--op", "twice")[1]["results"]
    assert "twice_long" in result["kernels"] and [finding["kind"] for finding in result["findings"]] == kinds


@pytest.mark.parametrize(
    ("first", "kind"),
    [("float v = x[from + i];", "invalid_read"), ("float v; if (i < n) v += x[from + i];", "uninitialised_value")],
)
def test_a_harmless_fault_hides_no_wrong_value(audit, first, kind):
    plant(("if (i < n)\n        y[i] = 2 * x[from + i];", f"{first}\n    if (i < n)\n        y[i] = 2 * v;"))
    done, report = audit("--op", "twice", "--update-known-failures", "--known-failures", "known.txt")
    assert [finding["kind"] for finding in report["results"][0]["findings"]] == [kind], done.stdout
    plant((first, f"{first}\n    v *= i == 9 ? 3 : 1;"))
    done, report = audit("--op", "twice", "--known-failures", "known.txt")
    assert [finding["kind"] for finding in report["results"][0]["findings"]] == ["wrong_value"], done.stdout


def test_no_fault_hides_another_and_each_replays(audit, tmp_path):
    plant(SHORT_TAIL, NO_OFFSET)
    (tmp_path / "k/abort").touch()
    done, report = audit("--op", "TWICE", "--examples", 2000)
    found = {(finding["kind"], *finding["kernels"]): finding for finding in report["results"][0]["findings"]}
    assert done.returncode == 1 and found.keys() >= {("unwritten", "twice_1"), ("wrong_value", "twice_4")}
    tail, offset = found["unwritten", "twice_1"], found["wrong_value", "twice_4"]
    assert tail["case"].endswith("n=3") and offset["case"].endswith("n=4 input0.offset=1")
    assert "the library's CPU backend sides with the op" in offset["diagnosis"]
    assert pitchspec(*shlex.split(offset["replay"])[1:]).returncode == 1
    aborted, report = audit("--case", tail["case"].replace("n=3", "n=5"))
    assert aborted.returncode == 1 and "in the host, the worker died of SIGABRT" in aborted.stdout


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_a_case_is_exported_as_the_launches_that_the_host_made(audit, tmp_path):
    def exported(case):
        done = pitchspec("export", "toy", "k", "--case", case, "-o", "case.c")
        assert done.returncode == 0, done.stderr
        subprocess.run(["gcc", "-Wall", "-Wextra", "-Werror", "case.c", "-o", "case", "-ldl"], check=True)
        ran = subprocess.run(["./case"], capture_output=True, text=True, timeout=200)
        if ran.returncode == 2 and "OpenCL" in ran.stderr:
            pytest.skip("no OpenCL runtime is installed outside Python")
        return ran.returncode, ran.stdout.split("\n", 2)[2]

    assert exported("v1 twice input0=f32:bfyx n=4 input0.offset=1")[0] == 0
    plant(NO_OFFSET)
    status, output = exported("v1 twice input0=f32:bfyx n=4 input0.offset=1")
    assert status == 1 and "output b=0 f=0 y=0 n=0" in output, output
    (tmp_path / "k/abort").touch()
    done = pitchspec("export", "toy", "k", "--case", "v1 twice input0=f32:bfyx n=5")
    assert done.returncode == 2 and "there is no launch to export" in done.stderr


def test_an_over_read_names_its_line_and_kernel_spends_the_search_on_one(audit):
    plant(("    if (i < n)\n", "    volatile float unused = x[from + i];\n    if (i < n)\n"))
    _, report = audit("--kernel", "twice_1", "--examples", 200)
    ((result),) = report["results"]
    assert result["kernels"] == ["twice_1"]
    assert [finding["source"].partition(": ")[0] for finding in result["findings"]] == ["twice.cl:4"]


def test_a_misaligned_vector_is_one_finding(audit):
    plant(("vload4(get_global_id(0), x + from)", "((global float4*)(x + from))[get_global_id(0)]"))
    _, report = audit("--kernel", "twice_4", "--examples", 300)
    (finding,) = report["results"][0]["findings"]
    assert (finding["kind"], finding["source"].partition(": ")[0]) == ("misaligned", "twice.cl:10")


def test_kernel_remembers_what_each_op_launches_and_still_sees_an_edit(audit):
    audit("--kernel", "total", "--examples", 40)
    plant(SHORT_TAIL)
    done, report = audit("--kernel", "twice_1", "--examples", 200)
    assert done.returncode == 1 and [result["name"] for result in report["results"]] == ["toy twice"]
    assert report["unreached"] == ["idle", "total", "twice_4"]


def test_a_known_failure_is_stepped_round(audit, tmp_path):
    plant(SHORT_TAIL)
    (tmp_path / "known.txt").write_text("toy twice: v1 twice kernel=twice input0=f32:bfyx n=3\n")
    done, report = audit("--op", "twice", "--known-failures", "known.txt", "--examples", 500)
    assert done.returncode == 0 and report["results"][0]["cases"] > 20, done.stdout
    plant(NO_OFFSET)
    _, report = audit("--op", "twice", "--known-failures", "known.txt")
    assert [finding["kernels"] for finding in report["results"][0]["findings"]] == [["twice_4"]]


def test_where_both_backends_disagree_with_the_op_the_mapping_is_suspected(audit, tmp_path):
    plant(("2 * x[", "3 * x["))
    (tmp_path / "k/thrice").touch()
    done, report = audit("--kernel", "twice_1", "--examples", 100)
    assert (done.returncode, report["results"][0]["findings"]) == (2, []) and "suspect our mapping" in done.stdout


def test_a_build_error_is_never_hidden(audit):
    plant(("part +=", "parts +="), file="k/total.cl")
    done, _ = audit("--op", "total")
    assert done.returncode == 2 and "total.cl:5" in done.stdout


def test_a_result_is_reused_until_something_changes_that_it_depends_on(audit, tmp_path, monkeypatch):
    def reused(*words):
        done, report = audit("--examples", 200, *words)
        return done.returncode, [each["name"] for each in report["results"] if each["reused"]]

    assert reused() == reused() == (0, []), "a library with no fingerprint is always audited"
    monkeypatch.setenv("TOY_HOST", "1")
    _, first = audit("--examples", 200)
    done, second = audit("--examples", 200)
    assert "(all unchanged since an earlier run)" in done.stdout.splitlines()[-1]
    for before, after in zip(first["results"], second["results"], strict=True):
        assert after == before | {"reused": before["cases"], "seconds": after["seconds"]} and after["files"]
    assert second["unreached"] == first["unreached"] == ["idle"]
    assert reused("--rerun") == reused("--seed", 1) == (0, [])
    plant(SHORT_TAIL)
    assert reused() == (1, ["toy total"])
    assert reused() == (1, ["toy twice", "toy total"])
    monkeypatch.setenv("TOY_HOST", "2")
    assert reused() == (1, [])
    plant(("void twice_4", "void renamed"))
    assert reused("--op", "total") == (0, []), "the host no longer starts as it did"


def test_since_with_a_warm_cache_follows_an_include_that_is_new(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_HOST", "1")
    (tmp_path / "k/factor.h").write_text("#define FACTOR 2\n")
    assert audit("--examples", 60)[0].returncode == 0
    plant(("kernel void twice_1", '#include "factor.h"\nkernel void twice_1'), ("2 * x[", "FACTOR * x["))
    commit()
    (tmp_path / "k/factor.h").write_text("#define FACTOR 3\n")
    done, report = audit("--examples", 60, "--since", "HEAD")
    assert done.returncode == 1 and [each["name"] for each in report["results"]] == ["toy twice"]


def build_total_late(tmp_path):
    (tmp_path / "k/late.cl").write_text((tmp_path / "k/total.cl").read_text().replace("void total", "void late"))


def test_since_follows_an_edit_that_makes_the_host_abort_and_then_its_mend(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_HOST", "1")
    build_total_late(tmp_path)
    commit()
    words = "--examples", 60, "--since", "HEAD", "--op", "total"
    plant(("void late", "void renamed"), file="k/late.cl")
    done, report = audit(*words)
    assert done.returncode == 1 and report["results"][0]["findings"][0]["kind"] == "crash"
    assert audit("--examples", 60)[0].returncode == 1
    plant(("void renamed", "void late"), file="k/late.cl")
    assert audit("--examples", 60)[0].returncode == 0
    plant(("part += ", "part -= "), file="k/late.cl")
    assert audit(*words)[0].returncode == 1


def test_a_result_depends_on_a_program_that_the_host_did_without(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_HOST", "1")
    build_total_late(tmp_path)
    (tmp_path / "k/falls_back").touch()
    plant(("void late", "void renamed"), ("part += ", "part -= "), file="k/late.cl")
    assert audit("--examples", 60)[0].returncode == 0
    plant(("void renamed", "void late"), file="k/late.cl")
    assert audit("--examples", 60)[0].returncode == 1


def test_a_result_depends_on_a_file_that_a_macro_names(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_HOST", "1")
    (tmp_path / "k/größe.h").write_text("#define FACTOR 2\n")
    included = '#define HEADER "größe.h"\n#include HEADER\nkernel void twice_1'
    plant(("kernel void twice_1", included), ("2 * x[", "FACTOR * x["))
    assert audit("--examples", 60)[0].returncode == 0
    (tmp_path / "k/größe.h").write_text("#define FACTOR 3\n")
    done, report = audit("--examples", 60)
    assert done.returncode == 1 and [bool(each["reused"]) for each in report["results"]] == [False, True]


@pytest.mark.parametrize("fingerprint", ["", "1"])
def test_a_second_audit_in_one_program_sees_an_edit(audit, monkeypatch, fingerprint):
    monkeypatch.setenv("TOY_HOST", fingerprint)
    program = """
from pathlib import Path
from pitchspec.harness import audit
for sign in "+-+":
    Path("k/total.cl").write_text(Path("total.cl").read_text().replace("part += ", f"part {sign}= "))
    print(audit("toy", "k", op="total", examples=60).results[0].status)
"""
    shutil.copy("k/total.cl", ".")
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["passed", "failed", "passed"], done.stderr


def commit():
    for words in ("init -q", "add k", "-c user.name=a -c user.email=a commit -qm a"):
        subprocess.run(["git", *words.split()], check=True)


def test_since_checks_all_that_a_change_can_affect(audit, tmp_path):
    def checked(*words):
        done, report = audit("--since", "HEAD", "--examples", 60, *words)
        return done.returncode, [result["name"] for result in report["results"]]

    (tmp_path / "k/factor.h").write_text("#define FACTOR 2\n")
    plant(("kernel void twice_1", '#include "factor.h"\nkernel void twice_1'), ("2 * x[", "FACTOR * x["))
    commit()
    (tmp_path / "k/README.md").write_text("Two kernels.")
    assert checked() == (0, [])
    (tmp_path / "k/factor.h").write_text("#define FACTOR 3\n")
    assert checked() == (1, ["toy twice"])
    done, report = audit("--since", "HEAD", "--op", "total")
    assert done.returncode == 0 and report["warnings"] == ["factor.h has changed, and no case checked a kernel of it"]
    (tmp_path / "host.cpp").write_text('#include "k/factor.h"')
    for words in ("add host.cpp", "-c user.name=a -c user.email=a commit -qm b"):
        subprocess.run(["git", *words.split()], check=True)
    assert checked() == (1, ["toy twice", "toy total"]), "the host includes the header too"
    subprocess.run(["git", "checkout", "-q", "k"], check=True)
    (tmp_path / "other.cpp").touch()
    assert checked() == (0, ["toy twice", "toy total"])


def test_since_names_a_changed_kernel_that_no_shard_checks(audit):
    commit()
    plant(("does not build", "still does not build"))
    words = "--since", "HEAD", "--examples", 60
    done, _ = audit(*words)
    assert done.returncode == 2 and "twice.cl has changed, and no case checked its kernel idle" in done.stderr
    assert audit(*words, "--allow", "unchecked_change")[0].returncode == 0
    assert [audit(*words, "--shard", f"{n}/2", report=f"{n}.json")[0].returncode for n in (1, 2)] == [0, 0]
    assert pitchspec("merge", "1.json", "2.json").returncode == 2


def test_since_takes_the_kernels_of_changed_files_and_shards_merge(audit):
    commit()
    assert "git says" in audit("--since=--output=x")[1]["error"]
    plant(("float part", "float  part"), file="k/total.cl")
    assert [result["kernels"] for result in audit("--since", "HEAD", "--examples", 60)[1]["results"]] == [["total"]]
    for shard in (1, 2):
        audit("--shard", f"{shard}/2", "--examples", 300, report=f"{shard}.json")
    assert pitchspec("merge", "1.json", "2.json", "--json", "all.json").returncode == 0
    with open("all.json") as merged:
        report = json.load(merged)
    assert report["unreached"] == ["idle"]
    assert [(each["name"], each["status"]) for each in report["results"]] == [
        ("toy twice", "passed"),
        ("toy total", "passed"),
    ]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--kernel", "twice_2"], "nearest: twice_"),
        (["--kernel", "idle"], "no case launches idle"),
        (["--op", "twize"], "nearest: twice"),
        (["--dtype", "f33"], "nearest: f32"),
        (["--case", "v1 other n=1"], "no op of toy"),
    ],
)
def test_what_checks_nothing_is_no_pass(audit, words, complaint):
    done, _ = audit(*words)
    assert done.returncode == 2 and complaint in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["gglm"], "nearest: ggml"), (["ggml"], "pitchspec audit ggml PATH"), (["ggml", "."], "is no checkout")],
)
def test_a_library_that_is_not_there_is_named(audit, words, complaint):
    done = pitchspec("audit", *words)
    assert done.returncode == 2 and complaint in done.stderr, done.stderr


def test_a_library_in_a_file_needs_no_package(audit, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    shutil.copy(TOY / "toy.py", "My Library.py")
    shutil.copy(TOY / "opencl.py", ".")
    plant(SHORT_TAIL)
    done = pitchspec("audit", "My Library.py", "k", "--op", "twice", "--jobs", 2)
    assert done.returncode == 1 and "failed  My Library twice" in done.stdout
    replay = shlex.split(done.stdout.partition("replay: pitchspec ")[2].splitlines()[0])
    assert replay[:3] == ["audit", "My Library.py", "k"] and pitchspec(*replay).returncode == 1


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("import nowhere", "mine.py:1: ModuleNotFoundError"),
        ("library = 3", "it must set LIBRARY"),
        ("from pitchspec.harness import Library\nLIBRARY = Library(extends='gml', routines=[])", "nearest: ggml"),
        (None, "cannot read mine.py"),
    ],
)
def test_a_file_that_holds_no_library_is_refused(tmp_path, text, complaint):
    if text:
        (tmp_path / "mine.py").write_text(text)
    done = pitchspec("audit", "mine.py", cwd=tmp_path)
    assert done.returncode == 2 and complaint in done.stderr
