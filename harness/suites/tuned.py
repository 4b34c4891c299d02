from collections.abc import Iterator

from pitchspec.harness.model.case import Case, Values
from pitchspec.harness.runs.tasks import Check

from .built_in import ONE_BUILD, beginning_with, built_in

_WINDOW = {"bias": 1, "filter_y": 3, "filter_x": 3, "top": 1, "bottom": 1, "left": 1, "right": 1}

# A search seldom draws whole tiles, or groups of whole blocks, and those are the paths that these kernels are for.
_CONVOLUTIONS: list[Values] = [
    {**_WINDOW, "b": 2, "i": 35, "o": 70, "y": 9, "x": 14, "data": "integers"},
    {**_WINDOW, "b": 3, "i": 3, "o": 20, "y": 5, "x": 11, "stride_x": 2, "input0.lower.x": 1, "data": "specials"},
    {**_WINDOW, "groups": 3, "i": 32, "o": 64, "y": 7, "x": 10, "input0.lower.f": 16, "output.upper.y": 1},
    {"bias": 1, "b": 2, "i": 1600, "o": 48, "y": 7, "x": 7, "data": "integers"},
]
_DEPTHWISE: list[Values] = [
    {**_WINDOW, "b": 2, "groups": 35, "y": 9, "x": 23, "data": "integers"},
    {**_WINDOW, "groups": 16, "y": 5, "x": 8, "stride_x": 2, "stride_y": 2, "input0.lower.x": 1, "data": "specials"},
]
_WINOGRAD: list[Values] = [
    {**_WINDOW, "b": 2, "i": 32, "o": 80, "y": 9, "x": 13, "input0.lower.x": 1, "output.upper.y": 1, "data": "integers"}
]
_MOVES: list[Values] = [
    {"b": 2, "f": 50, "y": 7, "x": 7, "data": "specials"},
    {"b": 2, "f": 32, "y": 3, "x": 37, "input0.lower.x": 1, "output.upper.x": 2, "output.lower.f": 16, "data": "wide"},
]


def _cases(convolutions: list[Values]) -> list[Case]:
    return [Case("convolution", tuple(settings.items())) for settings in convolutions]


def tuned(seed: int) -> Iterator[Check]:
    """The tuned kernels for CPUs and for GPUs, whichever the device is."""
    check = built_in("tuned/convolution_cpu", "tuned_convolution_cpu", 0.1, ONE_BUILD, defines="TILE_F=32")
    yield beginning_with(check, "convolution", _CONVOLUTIONS)
    # These are slow to build on a CPU device, so they get no search, which would need a second build.
    cases = _cases(_CONVOLUTIONS)
    yield built_in("tuned/convolution_cpu/narrow", "tuned_convolution_cpu", cases=cases, defines="TILE_F=16")
    for name, defines in (("large", "TILE_X=64 ITEM_F=8"), ("small", "TILE_X=32 ITEM_F=4")):
        yield built_in(f"tuned/convolution_gpu/{name}", "tuned_convolution_gpu", cases=cases, defines=defines)
    yield built_in("tuned/winograd_gpu", "tuned_winograd_gpu", cases=_cases(_WINOGRAD), defines="ITEM_X=7")
    yield built_in("tuned/winograd_cpu", "tuned_winograd_cpu", cases=_cases(_WINOGRAD), defines="TILE_F=16")

    for family in ("cpu", "gpu"):
        yield built_in(f"tuned/depthwise_{family}", f"tuned_depthwise_{family}", cases=_cases(_DEPTHWISE))
        for name, source, target in (("to_blocked", "bfyx", "b_fs_yx_fsv16"), ("to_plain", "b_fs_yx_fsv16", "bfyx")):
            layouts = f"input0={source} output={target}"
            check = built_in(f"tuned/{name}_{family}", f"tuned_reorder_{family}", 0.05, ONE_BUILD, layouts=layouts)
            yield beginning_with(check, "reorder", _MOVES)
        check = built_in(f"tuned/gather_{family}", f"tuned_gather_{family}", 0.05, ONE_BUILD)
        yield beginning_with(check, "index_select", ({**settings, "indices": 21} for settings in _MOVES))
