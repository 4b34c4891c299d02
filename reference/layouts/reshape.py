"""The sizes that a tensor takes in another layout, or as a view."""

import math
from collections.abc import Mapping

from ..errors import SpecError
from .layout import Layout

_SPATIAL = ("w", "z", "y", "x")


def split_axes(layout: Layout) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The layout's leading axes, which end with the features, and its spatial ones."""
    spatial = tuple(axis for axis in layout.axes if axis in _SPATIAL)
    return tuple(axis for axis in layout.axes if axis not in spatial), spatial


def transformed_sizes(source: Layout, sizes: Mapping[str, int], target: Layout) -> dict[str, int]:
    """Spatial axes are kept, folded into the features, or added with size 1."""
    (leading, spatial), (new_leading, new_spatial) = split_axes(source), split_axes(target)
    if not leading or leading != new_leading or (spatial and new_spatial and spatial != new_spatial):
        axes, new_axes = " ".join(source.axes), " ".join(target.axes)
        raise SpecError("host.transform", f"the axes {axes} of {source.name} cannot become {new_axes} of {target.name}")
    result = {axis: sizes.get(axis, 1) for axis in target.axes}
    if not new_spatial:
        result[leading[-1]] *= math.prod(sizes[axis] for axis in spatial)
    elif spatial and target.winograd and target.kind == "weights":
        result.update(y=3, x=target.winograd + 2)
    return result


def view_of(
    sizes: Mapping[str, int], pitches: Mapping[str, int], start: Mapping[str, int], split: int
) -> tuple[dict[str, int], int]:
    """The sizes and the view offset of what lies from `start` on, with one of `split` groups of features."""
    left = {axis: size - start[axis] for axis, size in sizes.items()}
    left["f"] //= split
    return left, sum(pitch * start[axis] for axis, pitch in pitches.items())
