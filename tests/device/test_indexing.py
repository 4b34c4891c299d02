"""Index macros that are generated from a layout's name."""

from pitchspec.device import KERNEL_FOLDER
from pitchspec.harness.api import check


def test_they_hold_when_the_constants_describe_a_crop_or_one_group(tmp_path):
    text = (KERNEL_FOLDER / "convolution.cl").read_text()
    for prefix in ("INPUT0", "OUTPUT"):
        assert f"GET_DATA_INDEX({prefix}, " in text
        text = text.replace(f"GET_DATA_INDEX({prefix}, ", f"{prefix}_GET_INDEX(")
    (tmp_path / "by_name.cl").write_text(text)
    report = check(
        tmp_path / "by_name.cl",
        include=[KERNEL_FOLDER],
        layouts="input0=nhwc output=nChw8c",
        case="v1 convolution b=2 groups=3 i=2 o=5 y=2 x=3 crop_y=1 crop_x=2 input0.lower.x=1 output.lower.f=3",
    )
    assert report.passed, report
