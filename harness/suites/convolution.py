from collections.abc import Iterator

from ..tasks import Check
from .built_in import ONE_BUILD, built_in

GEOMETRY = "input_offset output_size per_output_bias"
"""Each activation costs a build, so they are tried apart from these features."""
_GROUPING = f"{GEOMETRY} split depthwise"


def convolution(seed: int) -> Iterator[Check]:
    """The general convolution with every feature, and the one on blocked weights."""
    sums = {"features": f"{_GROUPING} post_ops", "precondition": "!ACTIVATION_TERM"}
    yield built_in("convolution/bfyx", "convolution", 0.3, **sums)
    for name, header in {
        "byxf": {"layouts": "input0=byxf weights=oyxi", "dtypes": "input0=f16", **sums},
        "yxfb": {"layouts": "input0=yxfb weights=yxio", "features": _GROUPING},
        "1-d": {"layouts": "input0=ncw weights=oiw", "features": _GROUPING},
        "one_launch": {"layouts": "output=byxf weights=iyxo", "features": "split", "convention": "plain"},
        "activations": {"features": "activations", "precondition": "ACTIVATION_TERM && BIAS_TERM"},
        "post_ops": {"features": "post_ops", "precondition": "ACTIVATION_TERM && BIAS_TERM"},
    }.items():
        yield built_in(f"convolution/{name}", "convolution", 0.15, ONE_BUILD, (), **header)

    for block, data, detectors in ((16, "bfyx", ()), (32, "byxf", ONE_BUILD), (64, "bfyx", ONE_BUILD)):
        layouts = f"input0={data} weights=os_iyx_osv{block}"
        yield built_in(
            f"convolution/osv{block}", "convolution_blocked", 0.1, detectors, layouts=layouts, features=GEOMETRY
        )
