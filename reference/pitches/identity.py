"""Whether two descriptions are the same, or at least describe the same bytes."""

from ..errors import SpecError
from ..layouts.formats import format_of
from ..layouts.layout import Layout
from ..tensor import Tensor
from ..upstream import api as upstream_api
from .api import ApiLayout
from .steps import paired_pieces

_AS_DATA = {"o": "b", "i": "f"}


def identical(a: Tensor | ApiLayout, b: Tensor | ApiLayout) -> bool:
    """Whether layout, sizes, paddings, element type and fill value are all equal. A tensor's fill value is 0."""
    if isinstance(a, ApiLayout) == isinstance(b, ApiLayout):
        return a == b
    return true_tensor(a) == true_tensor(b) and not any(side.fill for side in (a, b) if isinstance(side, ApiLayout))


def reinterpretable(a: Tensor | ApiLayout, b: Tensor | ApiLayout, upstream: bool = False) -> bool:
    """Whether a buffer of one is a buffer of the other: same type, sizes and span, and every element in its place."""
    if upstream:
        return upstream_api.reinterpretable(_api_layout(a), _api_layout(b))
    if a == b:
        return True
    if isinstance(a, ApiLayout) and isinstance(b, ApiLayout):
        same_sizes = a.size == b.size
    else:
        same_sizes = _long_axes(true_tensor(a)) == _long_axes(true_tensor(b))
    if not same_sizes or a.dtype != b.dtype or _domain(a) != _domain(b):
        return False
    a, b = true_tensor(a), true_tensor(b)
    return a.span == b.span and all(mine.matches(theirs) for mine, theirs in paired_pieces(a, b))


def true_tensor(described: Tensor | ApiLayout) -> Tensor:
    return described.tensor() if isinstance(described, ApiLayout) else described


def _long_axes(tensor: Tensor) -> list[tuple[str, int]]:
    return [(_AS_DATA.get(axis, axis), size) for axis, size in tensor.sizes.items() if size > 1]


def _domain(described: Tensor | ApiLayout) -> Layout | None:
    """An image is no buffer and a Winograd layout holds other values, so each is in a domain of its own."""
    layout = described.definition.layout if isinstance(described, ApiLayout) else described.definition
    return layout if layout.image or layout.winograd else None


def _api_layout(described: Tensor | ApiLayout) -> ApiLayout:
    if isinstance(described, ApiLayout):
        return described
    found = format_of(described.definition)
    if found is None:
        raise SpecError("pitch.reinterpret", f"upstream compares API formats only, and {described.layout} has none")
    slots = found.slots(described.definition)
    per_axis = described.sizes, described.lower, described.upper
    size, lower, upper = ({slots[axis]: n for axis, n in numbers.items()} for numbers in per_axis)
    return ApiLayout(found.name, size, lower, upper, described.dtype)
