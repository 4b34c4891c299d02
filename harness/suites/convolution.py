from collections.abc import Iterator

from pitchspec.harness.runs.tasks import Check

from .built_in import ONE_BUILD, beginning_with, built_in

GEOMETRY = "input_offset output_size per_output_bias"
"""Activations double the builds, so they are tried apart from these features."""
_GROUPING = f"{GEOMETRY} split depthwise"
_SUMS = {"features": f"{_GROUPING} post_ops", "precondition": "!ACTIVATION_TERM"}
_FUNCTIONS = "ACTIVATION_TERM && BIAS_TERM"
_WINDOW = {"b": 2, "i": 2, "o": 3, "y": 2, "x": 3, "filter_x": 3, "left": 1, "bias": 1}
# On both sides of the number of groups at which they are merged into one launch.
_MANY_GROUPS = [
    {**_WINDOW, "groups": groups, "split": split, "per_output": per_output}
    for groups in (15, 16)
    for split in (0, 1)
    for per_output in (0, 1)
]


def convolution(seed: int) -> Iterator[Check]:
    """The general convolution with every feature, and the one on blocked weights."""
    for check in (
        built_in("convolution/bfyx", "convolution", 0.3, (), (), **_SUMS),
        _general("byxf", layouts="input0=byxf weights=oyxi", dtypes="input0=f16", **_SUMS),
        _general("yxfb", layouts="input0=yxfb weights=yxio", features=_GROUPING),
    ):
        yield beginning_with(check, "convolution", _MANY_GROUPS)
    yield _general("1-d", layouts="input0=ncw weights=oiw", features=_GROUPING)
    yield _general("plain", layouts="output=byxf weights=iyxo", features="split", convention="plain")
    yield _general("activations", features="activations", precondition=_FUNCTIONS)
    yield _general("post_ops", features="post_ops", precondition=_FUNCTIONS)

    for block, data, detectors in ((16, "bfyx", ()), (32, "byxf", ONE_BUILD), (64, "bfyx", ONE_BUILD)):
        header = {"layouts": f"input0={data} weights=os_iyx_osv{block}", "features": GEOMETRY}
        check = built_in(f"convolution/osv{block}", "convolution_blocked", 0.1, detectors, (), **header)
        yield beginning_with(check, "convolution", ({**_WINDOW, "o": 2 * block + step} for step in (-1, 0, 1)))


def _general(name: str, **header: str) -> Check:
    return built_in(f"convolution/{name}", "convolution", 0.15, ONE_BUILD, (), **header)
