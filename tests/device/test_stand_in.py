"""A kernel written for clDNN is checked as it stands, with flags in place of a header."""

from pathlib import Path

import pytest

from pitchspec.harness.api import check

pytestmark = pytest.mark.usefixtures("shared_workers")

FOLDER = Path(__file__).parent / "stand_in"
KERNEL = FOLDER / "kernels/convolution.cl"
FLAGS = {"convention": "cldnn", "like": "convolution_gpu_bfyx_ref", "features": "split", "include": [FOLDER]}
FLAGS |= {"dtypes": "input0=f32", "layouts": "input0=bfyx"}


def test_it_passes():
    report = check(KERNEL, examples=20, **FLAGS)
    assert report.passed, report
    assert report.results[0].coverage["split"] == "0, 1"
    assert report.results[0].sanitized == report.results[0].cases


@pytest.mark.slow
def test_a_group_offset_that_ignores_padding_is_found(tmp_path):
    faulty = tmp_path / "faulty.cl"
    faulty.write_text(KERNEL.read_text().replace("* OUTPUT_FEATURE_PITCH *", "* OUTPUT_SIZE_X * OUTPUT_SIZE_Y *"))
    (finding,) = check(faulty, **FLAGS).findings
    assert "groups=2" in finding.case
    assert "output.upper" in finding.case or "output.lower" in finding.case
