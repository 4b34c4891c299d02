from collections.abc import Iterator

from pitchspec.harness.model.case import Case
from pitchspec.harness.runs.tasks import Check

from .built_in import ONE_BUILD, built_in
from .convolution import GEOMETRY

_KERNEL = "convolution_1x1"
# Only a narrow range of sizes gets the middle depth at width 7. The post-op and the activation ride along.
_MIDDLE_DEPTH = "v1 convolution b=2 i=5 o=128 y=15 x=7 crop_x=1 bottom=1 bias=1 activation=relu sum=after data=reals"


def pointwise(seed: int) -> Iterator[Check]:
    """The blocked 1×1 convolution, on native or emulated sub-groups, in each of its five blocks."""
    yield built_in(
        "1x1/7x1x2", _KERNEL, 0.04, layouts="weights=os_iyx_osv16", features=GEOMETRY, precondition="OUTPUT_SIZE_X == 7"
    )
    yield built_in("1x1/7x1x4", _KERNEL, cases=[Case.parse(_MIDDLE_DEPTH)], layouts="weights=os_iyx_osv32")
    for block, width, weights, bias in (
        ("7x1x8", 14, "os_iyx_osv64", "BIAS_PER_OUTPUT"),
        ("7x2x4", 28, "os_iyx_osv32", "BIAS_PER_OFM"),
        ("8x1x8", 56, "os_iyx_osv64", "!BIAS_TERM"),
    ):
        precondition = f"OUTPUT_SIZE_X == {width} && {bias}"
        header = {"layouts": f"weights={weights}", "features": GEOMETRY, "precondition": precondition}
        yield built_in(f"1x1/{block}", _KERNEL, 0.04, ONE_BUILD, (), **header)
