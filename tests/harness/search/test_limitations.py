"""A pass says how strong it is, a fault once seen is never dropped, and no output replaces an input."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from pitchspec.device.errors import Unfit
from pitchspec.harness import CannotCheck, check, op
from pitchspec.harness.diagnose import diagnosis
from pitchspec.harness.model.limitations import LimitationKind, kinds_of
from running import CASE, RIGHT, pitchspec, write_kernel
from support import ROOT

pytestmark = [pytest.mark.usefixtures("copying_kernels"), pytest.mark.usefixtures("shared_workers")]
SAME = {"output": "b, f, y, x"}


def limitations(body=RIGHT, **options):
    (result,) = check(write_kernel(Path("k.cl"), body), **options).results
    assert result.status == "passed", result
    return "\n".join(result.limitations)


def test_a_clean_pass_has_none_and_is_two_lines():
    done = pitchspec("check", "right.cl", "--examples", 40, "--strict", "--json", "r.json")
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2)
    assert json.loads(Path("r.json").read_text())["results"][0]["limitations"] == []


def test_strict_refuses_a_limitation_unless_it_is_allowed_and_a_fault_wins():
    weak = {"case": CASE, "tolerance": 2, "output_tail": "any", "strict": True}
    report = check("right.cl", allow="tolerance", **weak)
    assert report.exit_status == 2 and report.results[0].reason.endswith("add --allow output_tail")
    assert check("right.cl", allow=["Tolerance, output-tail"], **weak)
    assert check("right.cl", "wrong.cl", **weak).exit_status == 1
    with pytest.raises(CannotCheck, match="nearest: tolerance"):
        check("right.cl", allow="tolerence")


def test_every_report_shows_them_and_strict_may_be_a_setting():
    Path("pyproject.toml").write_text('[tool.pitchspec]\nstrict = true\nallow = ["tolerance"]')
    flags = ["right.cl", "--case", CASE, "--tolerance", 2]
    done = pitchspec("check", *flags, "--verbose", "--json", "r.json", "--junit", "r.xml", "--html", "r.html")
    texts = [done.stdout, *(Path(f"r.{form}").read_text() for form in ("json", "xml", "html"))]
    assert done.returncode == 0 and all("tolerance: the error bound is 2 times" in text for text in texts)
    assert pitchspec("check", *flags, "--allow", "atomics").returncode == 2


@pytest.mark.parametrize(
    ("body", "options", "said"),
    [
        (RIGHT, {"options": "-cl-denorms-are-zero"}, "flushed_subnormals"),
        ("atomic_xchg(output + to, input[from]);", {"case": f"{CASE} launch=repeat"}, "atomics"),
        (
            f"if (get_sub_group_local_id() == 0) {RIGHT}",
            {"local_size": "1, 1, 1", "sub_group_size": 16},
            "emulated_sub_groups: .* 16",
        ),
        (f"if ((ulong)input % 16 == 0) {RIGHT}", {"case": f"{CASE} launch=page_after"}, "alignment"),
    ],
)
def test_what_weakens_one_case(body, options, said):
    assert re.match(said, limitations(body, **{"case": CASE, **options}))


def test_what_weakens_a_search():
    table = ", ".join(map(str, range(100, 400, 7)))
    removed = "#ifdef cl_no_such_extension\nx;\n#endif\n#ifdef DEBUG\ny;\n#endif"
    body = f"const int t[] = {{{table}}}, own[OUTPUT_SIZE_X] = {{0}};\n{removed}\n{RIGHT}"
    said = limitations(body, examples=10, data="integers")
    assert "detector_not_run: edges" in said and "untried_boundaries" in said
    assert re.search(r"uncompiled_code: .* at k.cl:12$", said, re.M)


@pytest.mark.parametrize("call", ["", "other(output);"])
def test_a_branch_of_another_kernel_counts_only_if_that_is_called(call):
    other = "__kernel void other(__global float* y) {\n#ifdef cl_no_such_extension\ny[0] = 1;\n#endif\n}\n"
    path = write_kernel(Path("k.cl"), call + RIGHT)
    path.write_text(path.read_text().replace("KERNEL(copy)", other + "__kernel void copy"))
    (result,) = check(path, entry="copy", examples=10).results
    assert result.status == "passed" and ("uncompiled_code" in kinds_of(result)) == bool(call)


@pytest.mark.slow
def test_sizes_that_are_compiled_in():
    said = limitations(f"volatile char row[OUTPUT_SIZE_X * OUTPUT_SIZE_Y]; {RIGHT}", examples=80)
    assert (
        "shared_builds" in said
        and "large_sizes: these sizes are compiled in, so none was grown alone past 2^16: y, x" in said
    )


def test_bounds_that_are_estimated_or_infinite():
    @op("b, f, y, x", **SAME)
    def listed(x):
        return 2 * np.array(x.tolist())

    said = limitations("output[to] = 2 * input[from];", op=listed, case="v1 listed x=50 data=specials")
    assert re.search(r"estimated_bound: .* ndarray.tolist, in `return 2 \* np.array", said)
    assert re.search("unjudged_elements: .* data=specials", said)


def test_a_size_that_the_layouts_lack_is_named_and_one_that_steps_is_varied():
    @op("b, f, y", output="b, f, y")
    def same(x):
        return x

    @op("ceil_div(n, 4)", output="ceil_div(n, 4)")
    def in_fours(x):
        return x

    assert "no case changed y, since the layouts have no axis" in limitations(
        op=same, layouts="input0=bf output=bf", examples=10
    )
    assert check(write_kernel(Path("k.cl"), f"if (b == 0) {RIGHT}"), op=in_fours).exit_status == 1


def test_a_skipped_kernel_is_one_and_a_skipped_include_is_none():
    Path("folder").mkdir()
    Path("folder/helpers.cl").write_text("// For each kernel.\nint one() { return 1; }")
    Path("folder/headless.cl").write_text("#define K __kernel\nK void k() {}")
    assert [kinds_of(result) for result in check("folder").results] == [["skipped"], []]


def test_a_build_error_that_mentions_half_is_no_skip():
    (result,) = check(write_kernel(Path("half.cl"), "output[to] = nowhere;"), case=CASE).results
    assert result.status == "error"
    (result,) = check(
        write_kernel(Path("k.cl"), "half h = input[from] * 0.1; output[to] = h;"), case=CASE, device="wheel"
    ).results
    assert (result.status, kinds_of(result)) == ("failed", ["sanitizer_only"])
    assert "pitchspec setup" in result.limitations[0]


def test_an_include_that_the_options_find_is_not_built_from_the_cache():
    Path("inc").mkdir()
    write_kernel(Path("k.cl"), '\n#include "body.h"\n')
    for body, status in ((RIGHT, 0), ("output[to] = 77;", 1)):
        Path("inc/body.h").write_text(body)
        assert check("k.cl", options="-I inc", case=CASE).exit_status == status


def test_every_name_is_in_the_manual():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/reference/limitations.md").read_text(), re.M)
    assert listed == list(LimitationKind)


@pytest.mark.parametrize("trouble", [Unfit("no room"), CannotCheck("no op"), MemoryError()])
def test_trouble_in_the_diagnosis_leaves_the_fault(monkeypatch, trouble):
    def failing(*_):
        raise trouble

    monkeypatch.setattr(diagnosis, "mistakes", failing)
    (finding,) = check("wrong.cl").findings
    assert finding.case.endswith("x=3") and "the diagnosis ended early" in finding.diagnosis[-1]


@pytest.mark.parametrize(
    ("victim", "flags"),
    [
        ("table.json", []),
        ("link", []),
        ("body.inc", []),
        ("pyproject.toml", []),
        ("mine.py", ["--global-size", "("]),
        ("known.txt", ["--known-failures", "known.txt"]),
        ("inner.batch", ["--batch", "outer.batch"]),
    ],
)
def test_no_report_replaces_an_input(victim, flags):
    files = {
        "mine.py": 'from pitchspec.harness import op\nopen("table.json").close()\n'
        '@op("b", output="b")\ndef f(x): return x',
        **{"table.json": "[]", "body.inc": RIGHT, "pyproject.toml": "[project]", "known.txt": "nonsense"},
        **{"outer.batch": "--batch=inner.batch", "inner.batch": "ic1ih1oc1kh1"},
    }
    for name, text in files.items():
        Path(name).write_text(text)
    Path("link").symlink_to("body.inc")
    done = pitchspec(
        "check", write_kernel(Path("k.cl"), '\n#include "body.inc"\n'), "--op", "mine.py", "--json", victim, *flags
    )
    assert (done.returncode, "will not write over" in done.stderr, "passed" in done.stdout) == (2, True, False)
    assert {name: Path(name).read_text() for name in files} == files


def test_neither_merge_nor_export_replaces_an_input():
    Path("body.inc").write_text(RIGHT)
    write_kernel(Path("k.cl"), '\n#include "body.inc"\n')
    assert pitchspec("export", "k.cl", "--case", CASE, "-o", "body.inc").returncode == 2
    assert Path("body.inc").read_text() == RIGHT
    Path("r.json").write_bytes(stored := (ROOT / "tests/reports/schema1.json").read_bytes())
    assert pitchspec("merge", "r.json", "--html", "r.json").returncode == 2
    assert Path("r.json").read_bytes() == stored
