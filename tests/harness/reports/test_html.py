"""The HTML report, as real Chromium shows it."""

import dataclasses
import html
import json
import re
import shutil
import subprocess

import pytest

from pitchspec.harness import Report, Result
from pitchspec.harness.report.page import to_html
from pitchspec.harness.report.stored import read_report
from support import ROOT

MARKUP = '"></pre></svg><img src="x.png"><script>document.title = 1</script>&amp;'
_PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const text = document.body.textContent;
const links = all("td a");
document.body.textContent = JSON.stringify({
    text,
    title: document.title,
    shown: document.body.innerText,
    foreign: all("img, script, link, iframe, [src], [href]:not([href^='#'])").length - 1,
    overflows: document.documentElement.scrollWidth > innerWidth,
    columns: all(".matrix thead th").map(cell => cell.innerText),
    headings: all("h2").map(heading => heading.innerText),
    coverage: all("#coverage tbody th").map(cell => cell.innerText),
    rows: all(".matrix tbody tr").map(row => [...row.cells].map(cell => cell.innerText)),
    colours: new Set(links.map(link => getComputedStyle(link).color + getComputedStyle(link).backgroundColor)).size,
    targets: links.map(link => all(link.hash)[0].closest("article, details").className == link.className),
    pictures: all("article svg").map(svg => [svg.clientWidth > 100, svg.querySelectorAll("g path").length]),
});
</script>"""


@pytest.fixture
def sample():
    return read_report(ROOT / "tests/reports/schema1.json")


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")

    def facts(report, width=1200):
        """The page forbids scripts, so the probe runs in a copy without that rule."""
        page, rules = re.subn('<meta http-equiv="Content-Security-Policy"[^>]*>', "", to_html(report))
        assert rules == 1
        (tmp_path / "page.html").write_text(page + _PROBE)
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
        flags += [f"--user-data-dir={tmp_path / 'profile'}", f"--window-size={width},900"]
        done = subprocess.run([chromium, *flags, (tmp_path / "page.html").as_uri()], capture_output=True, timeout=120)
        return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]))

    return facts


def test_the_page_shows_the_run(browse, sample):
    seen, (finding,) = browse(sample), sample.findings
    assert seen["title"] == "pitchspec: a fault was found"
    assert seen["headings"][:3] == ["Faults", "Could not be checked", "Coverage"]
    assert seen["columns"] == ["", "bfyx", "byxf", "byxf_af32"]
    assert seen["rows"] == [
        ["k12.cl", "✓", "", ""],
        ["tail_lanes_not_zeroed.cl", "", "✕", "✕"],
        ["output_padding_overwritten.cl", "–", "–", ""],
        ["bad.cl", "!", "", ""],
    ]
    assert (seen["colours"], seen["targets"], seen["pictures"]) == (4, [True] * 6, [[True, 16]])
    in_view = [sample.devices[0]["label"], f"numpy {sample.versions['numpy']}", "not run: oclgrind", "2 limitations"]
    for text in [*in_view, finding.message, *finding.diagnosis, finding.replay, "undeclared identifier"]:
        assert text in seen["shown"]
    for text in ("input padding holds zeros", "Oclgrind is not installed", "input0 padding: 8 of 8 sides"):
        assert text in seen["text"]
    assert "partial" not in seen["shown"]
    assert (seen["foreign"], seen["overflows"]) == (0, False)


def test_names_and_logs_stay_text_and_a_partial_report_says_so(browse, sample):
    finding = sample.findings[0]
    texts = dict.fromkeys(("kind", "message", "case", "detector", "source", "replay"), MARKUP)
    finding = dataclasses.replace(finding, **texts, marks=dataclasses.replace(finding.marks, operand=MARKUP))
    result = Result(
        **dict.fromkeys(("name", "kernel", "device"), MARKUP),
        **{field: {MARKUP: f"f32:{MARKUP}"} for field in ("formats", "not_run")},
        **{field: [MARKUP] for field in ("allowances", "warnings", "unexpected_passes")},
        status="failed",
        reason="log" * 500 + MARKUP,
        findings=[finding],
    )
    report = Report(
        results=[result], devices=[{"label": MARKUP}], versions={MARKUP: MARKUP}, error=MARKUP, partial=True
    )
    seen = browse(report, width=500)
    assert (seen["foreign"], seen["overflows"], seen["title"]) == (0, False, "pitchspec: a fault was found (partial)")
    assert seen["coverage"] == [MARKUP]
    assert result.reason in seen["shown"]
    assert "this report is partial" in seen["shown"]


def test_a_cell_shows_the_worst_of_its_variants_and_many_layouts_go_down_the_page():
    results = [Result(name=f"{n}", kernel="k", status="passed", formats={"output": f"f32:l{n}"}) for n in range(20)]
    page = to_html(Report(results=[*results, dataclasses.replace(results[3], status="failed")]))
    assert page.count('<th scope="row">l') == 20
    assert '<a class="failed" href="#r20" title="l3, k: 1 passed, 1 failed">' in page


def test_a_layout_that_this_release_lacks_costs_only_the_picture(sample):
    (finding,) = sample.findings
    unknown = dataclasses.replace(finding, marks=dataclasses.replace(finding.marks, layout="later"))
    page = to_html(Report(results=[Result(name="k", status="failed", findings=[unknown])]))
    assert "<svg" not in page
    assert finding.message in page
