"""The lines and branches that ran: in a result's line, as a limitation, in LCOV's format and in HTML."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pitchspec.harness import Report, check, op
from pitchspec.harness.report.lcov import to_lcov
from pitchspec.harness.report.merging import merged
from pitchspec.harness.report.page import to_html
from pitchspec.harness.report.stored import read_report, to_json
from running import pitchspec

pytestmark = pytest.mark.usefixtures("copying_kernels", "shared_workers")

HELPERS = """#define IS_ODD(n) ((n) % 2 ? 1 + (n) - (n) : 0)
int unused(int n) { return n > 3 ? n : -n; }
int sign_of(int n) {
    if (n < 0)
        return -1;
    return 1;
}
"""
KERNEL = """#include "helpers.h"
kernel void k(global float* x, global float* y, int n) {
    const int i = get_global_id(0);
    if (i >= n)
        return;
    float v = 0;
    for (int turn = 0; turn < 3; ++turn) {
        if (turn == 1)
            continue;
        v = x[i];
    }
#if 0
    v = 1;
#endif
    if (sizeof(float) == 2)
        v = 2;
    switch (IS_ODD(i) * sign_of(n)) {
    case 1:
        y[i] = v;
        break;
    case 2:
        y[i] = 0;
        break;
    default:
        y[i] = v;
    }
}
"""


@op("n", output="n")
def same(x):
    return x


def checked(kernel=KERNEL, **flags):
    Path("helpers.h").write_text(HELPERS)
    Path("k.cl").write_text(kernel)
    header = {"arguments": "input0, output, INPUT0_LENGTH", "global_size": "align(INPUT0_LENGTH, 8)"}
    return check("k.cl", op=same, **header, **flags)


def test_each_line_and_branch_is_counted_as_by_hand():
    helpers, kernel = checked(case="v1 same n=5").files
    assert (helpers.path, helpers.lines, helpers.branches) == ("helpers.h", {4: 5, 5: 0, 6: 5}, {4: [[0, 5]]})
    counts = {2: 8, 3: 8, 4: 8, 5: 3, 6: 5, 7: 20, 8: 15, 9: 5, 10: 10, 17: 5, 19: 2, 20: 2, 22: 0, 23: 0, 25: 3}
    assert kernel.lines == counts
    assert kernel.branches == {4: [[3, 5]], 7: [[15, 5]], 8: [[5, 10]], 17: [[2, 3], [2, 0, 3]]}


def test_a_pass_gives_its_shares_and_names_the_lines_that_never_ran():
    report = checked(examples=60)
    assert "lines_not_run: no case ran helpers.h:5, k.cl:22, k.cl:23" in report.results[0].limitations
    assert re.search(r"^passed k.cl: .* s, 83% of lines, 84% of branches$", repr(report), re.MULTILINE)
    assert "--allow lines_not_run" in checked(examples=60, strict=True).results[0].reason


def test_code_that_a_compiled_in_size_makes_dead_has_not_run():
    kernel = """kernel void k(global float* x, global float* y, int n) {
        float row[INPUT0_LENGTH];
        const int i = get_global_id(0);
        if (INPUT0_LENGTH > 100000)
            y[i] = 0;
        else if (i < n)
            y[i] = x[i]; }"""
    assert "lines_not_run: no case ran k.cl:5" in checked(kernel, examples=20).results[0].limitations


def test_shards_merge_and_the_text_is_stored_once():
    shards = [checked(case=f"v1 same n={n}") for n in (1, 2)]
    Path("both.json").write_text(to_json(merged(shards)))
    assert Path("both.json").read_text().count("IS_ODD(i)") == 1
    _, kernel = read_report(Path("both.json")).files
    assert (kernel.text, kernel.lines[19], kernel.branches[4]) == (KERNEL, 1, [[13, 3]])


def test_the_page_shows_each_source_with_its_counts_and_findings():
    source = KERNEL.replace("v = x[i];", "v = x[i + 1]; // <b>")
    rows = re.findall(
        r'<tr class="(\w*)"><td class="margin">(.*?)</td><td>(\d+)</td>', to_html(checked(source, examples=5))
    )
    looks = {int(number): (look, margin) for look, margin, number in rows[len(HELPERS.splitlines()) :]}
    assert len(looks) == len(KERNEL.splitlines()) and looks[22][0] == "missed" and looks[13][0] == ""
    assert [number for number, (_, margin) in looks.items() if 'href="#r0"' in margin] == [10]
    assert "<b>" not in to_html(checked(source, examples=5))


def test_a_report_with_no_coverage_gives_an_empty_tracefile():
    assert to_lcov(Report()) == "TN:pitchspec\n"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("genhtml"), reason="lcov is not installed")
def test_genhtml_takes_the_tracefile_of_merged_shards():
    for n, name in enumerate(("right.cl", "wrong.cl"), 1):
        words = "right.cl", "wrong.cl", "--examples", 20, "--shard", f"{n}/2", "--json", f"{n}.json"
        pitchspec("check", *words)
        assert [file["path"] for file in json.loads(Path(f"{n}.json").read_text())["results"][0]["files"]] == [name]
    for _ in range(2):
        assert pitchspec("merge", "1.json", "2.json", "--lcov", "k.info").returncode == 1
    done = subprocess.run(["genhtml", "--branch-coverage", "-o", "site", "k.info"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "(8 of 8 lines)" in done.stdout and "(2 of 2 branches)" in done.stdout
    assert "will not write over" in pitchspec("merge", "1.json", "2.json", "--lcov", "right.cl").stderr
