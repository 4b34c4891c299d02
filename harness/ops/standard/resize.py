"""Resize, along the spatial axes."""

import math
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from pitchspec.harness.model.op import Setting
from pitchspec.reference.elements import Array
from pitchspec.reference.ops.standard.resize import NearestMode, Transformation

from .call import SPATIAL, Call
from .common import attributes, standard
from .settings import FEW, SIZES, per_axis


def _scales(call: Call) -> list[float] | None:
    """A scale of 0 leaves it to the sizes, as does a region of interest."""
    scales = [float(np.float32(scale)) for scale in call.each("scales")]
    by_sizes = not all(scales) or call["coordinate_transformation_mode"] == "tf_crop_and_resize"
    return None if by_sizes else scales


def _sizes(call: Call) -> list[int]:
    scales = _scales(call)
    return [math.floor(n * s) for n, s in zip(call.shape[2:], scales, strict=True)] if scales else call.each("sizes")


def _macros(call: Call) -> dict[str, int | float]:
    letters, sizes = call.spatial.upper(), _sizes(call)
    scales = _scales(call) or [new / old for new, old in zip(sizes, call.shape[2:], strict=True)]
    return {"LEAST_SIZE": min(sizes, default=1)} | {f"SCALES_{a}": s for a, s in zip(letters, scales, strict=True)}


def _resize(formula: Callable[..., Any], call: Call, x: Array) -> Any:
    scales, roi = _scales(call), call.each("roi_start") + call.each("roi_end")
    y = formula(x, roi, scales, None if scales else call.each("sizes"), axes=range(2, call.rank))
    # Interpolation is arithmetic even at a scale of 1, so it owes no zero's sign, as a copy would.
    return y if call["mode"] == "nearest" else y * 1


def _taps(call: Call) -> int:
    return int({"nearest": 1, "linear": 2, "cubic": 4}[call["mode"]] ** len(call.spatial))


OPS = [
    standard(
        "Resize",
        sizes=SIZES | {"b": FEW, "f": FEW} | {f"sizes_{a}": Setting(size=True, axis=a) for a in SPATIAL},
        passed=attributes(
            "Resize",
            mode=("linear", "cubic"),
            coordinate_transformation_mode=get_args(Transformation)[1:],
            nearest_mode=get_args(NearestMode)[1:],
            cubic_coeff_a=[-0.5],
            exclude_outside=[1],
            antialias=[1],
            extrapolation_value=[7.0],
        )
        | per_axis("scales", SPATIAL, (0.0, 0.0, 2.0, 0.5, 1.5, 0.6, 3.0), "scales", unbounded=False)
        | per_axis("roi_start", SPATIAL, (0.0, 0.25, -0.25, 0.875), "roi", unbounded=False)
        | per_axis("roi_end", SPATIAL, (1.0, 0.75, 1.25, 0.125), "roi", unbounded=False),
        shapes=lambda call: {"input0": call.shape, "output": [*call.shape[:2], *_sizes(call)]},
        compute=_resize,
        macros=_macros,
        requires=["INPUT0_DIMS >= 3", "LEAST_SIZE >= 1"],
        terms=_taps,
        note="The spatial axes are resized, to `sizes` unless all `scales` are above 0. SCALES_X is right for either.",
    )
]
