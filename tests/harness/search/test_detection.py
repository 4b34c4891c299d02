"""The benchmark kernels: each fault is found, shrunk and replayed, and no correct kernel is flagged."""

import json
import math

import pytest

from pitchspec.harness import Case, check
from support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_workers")]

KERNELS = ROOT / "tests/kernels"

# The kinds of finding by which each kind of fault may show, where it is not a wrong or missing value.
SIGNS = {
    "write_past_end": {"write_outside"},
    "output_padding_overwritten": {"padding_overwritten"},
    "input_overwritten": {"input_modified", "invalid_write"},
    "tail_lanes_not_zeroed": {"tail_not_zeroed"},
    "stale_output_read": {"stale_output_read"},
    "hang": {"hang"},
    "discarded_over_read": {"invalid_read"},
    "missing_barrier": {"data_race"},
    "global_write_race": {"data_race"},
    "divergent_barrier": {"divergent_barrier"},
    "uninitialised_accumulator": {"uninitialised_value"},
}
MISPLACED = {"wrong_value", "unwritten", "padding_overwritten", "write_outside", "invalid_read", "invalid_write"}
SIGNS["batch_index"] = {*MISPLACED, "data_race"}  # Two batches are written to one place.
PINNED = {
    row["file"]: row for row in map(json.loads, (ROOT / "tests/harness/pinned_findings.jsonl").read_text().splitlines())
}
"""What release 99a09b2 found in each."""
SAID = {
    "first/k04.cl": "the output is right if stride_x is used in place of stride_y",
    "first/k06.cl": "fails only when f is not a multiple of 4",
    "first/k07.cl": "half precision",
    "first/k09.cl": "fails only when x is 3 more than a multiple of 4",
    "first/k10.cl": "past the end of its 1-element buffer",
    "first/k11.cl": "passes with groups=1",
    "first/k18.cl": "ties round away from zero",
    "first/k22.cl": "the output is right if the offset of input0 is ignored",
    "first/k23.cl": "k23.cl:40: tile[lane] = v;",
    "first/k29.cl": "the output is right if the pitches of input0 are taken as dense",
    "first/k32.cl": "passes when the memory around input0's data holds zeros",
    "first/k33.cl": "upper x padding",
    "second/narrow_index.cl": "which reaches 2^16",
    "second/tail_lanes_not_zeroed.cl": "block tail, lane 16",
}


def listed(verdict):
    return [
        pytest.param(f"{folder}/{kernel['file']}", kernel["kind"], id=f"{folder}/{kernel['file']}")
        for folder in ("first", "second")
        for kernel in json.loads((KERNELS / folder / "manifest.json").read_text())["kernels"]
        if kernel["verdict"] == verdict
    ]


@pytest.mark.rule("launch.ends")
@pytest.mark.parametrize(("name", "kind"), listed("faulty"))
def test_a_fault_is_found_shrunk_and_replayed(name, kind):
    report = check(KERNELS / name)
    (finding,) = report.findings
    assert report.exit_status == 1
    assert finding.kind in SIGNS.get(kind, MISPLACED)
    assert SAID.get(name, "") in repr(report)
    settings = dict(Case.parse(finding.case).settings)
    assert kind == "narrow_index" or math.prod(settings.get(key, 1) for key in "bfioyx") <= 16
    if kind != "hang":  # Its case was confirmed by a second long wait already.
        assert [again.kind for again in check(KERNELS / name, case=finding.case).findings] == [finding.kind]
        if (pinned := PINNED[name])["case"] != finding.case:
            (finding,) = check(KERNELS / name, case=pinned["case"]).findings
        assert finding.kind == pinned["kind"] or finding.source  # The sanitizer may name the cause of a symptom.


@pytest.mark.parametrize(("name", "_"), listed("correct"))
def test_a_correct_kernel_passes_every_detector(name, _):
    (result,) = check(KERNELS / name, examples=100, seed=1).results
    assert (result.status, result.cases, result.not_run) == ("passed", 100, {})
