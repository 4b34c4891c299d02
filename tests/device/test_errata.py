"""Each of upstream's mistakes, put into our own kernel, is found by a search that is told nothing of it."""

import pytest

from pitchspec.device import KERNEL_FOLDER
from pitchspec.harness.api import check
from pitchspec.harness.model.case import Case

pytestmark = pytest.mark.usefixtures("shared_workers")

POINTWISE = {"layouts": "weights=os_iyx_osv16", "features": "input_offset output_size per_output_bias"}
OUTSIDE = {"invalid_read", "invalid_write", "write_outside", "crash"}


@pytest.fixture
def found(tmp_path):
    def search(kernel, right, wrong, **header):
        text = (KERNEL_FOLDER / f"{kernel}.cl").read_text()
        assert text.count(right) == 1
        path = tmp_path / f"{kernel}.cl"
        path.write_text(text.replace(right, wrong))
        report = check(path, include=[KERNEL_FOLDER], examples=100, **header)
        assert report.exit_status == 1, report
        (finding,) = report.findings
        return finding.kind, dict(Case.parse(finding.case).settings)

    return search


@pytest.mark.slow
def test_k1_an_odd_input_feature_is_dropped(found):
    kind, case = found("convolution_1x1", "(FILTER_IFM_NUM + 1) / 2", "FILTER_IFM_NUM / 2", **POINTWISE)
    assert (kind, case["i"]) == ("wrong_value", 1)


@pytest.mark.slow
def test_k2_a_bias_per_output_is_read_as_one_per_feature(found):
    kind, case = found("convolution_1x1", "BIAS_AT(0, b, f, y, x)", "BIAS_AT(0, 0, f, 0, 0)", **POINTWISE)
    assert (kind, case["per_output"]) == ("wrong_value", 1)


@pytest.mark.slow
def test_k3_the_spare_lane_reads_past_the_input(found):
    kind, case = found("convolution_1x1", "lane < OUT_BLOCK_WIDTH &&", "lane == OUT_BLOCK_WIDTH ||", **POINTWISE)
    assert kind in OUTSIDE
    assert "input0.upper.x" not in case


@pytest.mark.slow
def test_k4_the_extent_of_the_input_is_ignored(found):
    kind, case = found("convolution_1x1", " && left + lane < INPUT0_SIZE_X", "", **POINTWISE)
    assert kind in {"wrong_value", *OUTSIDE}
    assert case["right"] == 1


def test_k5_u8_is_moved_as_the_unit_type(found):
    header = {"convention": "cldnn", "layouts": "input0=bfyx", "dtypes": "input0=u8"}
    kind, case = found("index_select", "ELEMENT INPUT0_BITS_TYPE", "ELEMENT UNIT_TYPE", **header)
    assert kind in OUTSIDE
    assert "reverse" not in case


def test_k12_every_flat_group_reads_the_first(found):
    header = {"layouts": "input0=nchw weights=gOhwi8o", "features": "none"}
    kind, case = found(
        "convolution_sse42", "= g * FILTER_IFM_NUM", "= INPUT0_SIMPLE ? 0 : g * FILTER_IFM_NUM", **header
    )
    assert (kind, case["groups"], case["i"]) == ("wrong_value", 2, 3)
