"""The value transforms of the Winograd layouts. Each is a matrix applied along one axis."""

import numpy as np
from numpy.typing import ArrayLike

from ..elements import Array
from ..errors import SpecError
from ..layouts.names import find_layout
from ..tensor import Tensor

_FILTER_MATRICES = {
    2: np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
    6: np.array(
        [[90, 0, 0], [-20, -20, -20], [-20, 20, -20], [1, 2, 4], [1, -2, 4], [64, 32, 16], [64, -32, 16], [0, 0, 90]]
    )
    / 90,
}
_INPUT_MATRIX = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
_OUTPUT_MATRIX = np.array([[1, 1, 1, 0], [0, 1, -1, -1]])
DATA_LAYOUT = "winograd_2x3_s1_data"


def weights_tensor(layout: str, o: int, i: int, dtype: str = "f32") -> Tensor:
    """The tensor that holds o × i transformed 3×3 filters: x is the Winograd index, y the axis that was kept."""
    definition = find_layout(layout)
    if not definition.winograd or definition.kind != "weights":
        raise SpecError("winograd.weights", f"{layout} is no Winograd weights layout")
    if o % definition.multiples["o"]:
        raise SpecError("winograd.blocks", f"{layout} needs whole blocks of {definition.multiples['o']}, but o is {o}")
    return Tensor(layout, (o, i, 3, definition.winograd + 2), dtype=dtype)


def transform_weights(weights: ArrayLike, layout: str, *, absolute: bool = False) -> Array:
    """Turn (o, i, 3, 3) into the logical array of `weights_tensor`.

    Here and below, `absolute` takes the coefficients' absolute values, as an error bound needs.
    """
    weights = np.asarray(weights, np.float64)
    if weights.shape[2:] != (3, 3):
        raise SpecError("winograd.weights", f"the filters have shape {weights.shape}, not (o, i, 3, 3)")
    tensor = weights_tensor(layout, *weights.shape[:2])
    along_x = tensor.layout == "winograd_2x3_s1_weights"
    return _apply(_FILTER_MATRICES[tensor.sizes["x"] - 2], weights if along_x else weights.swapaxes(2, 3), absolute)


def data_tensor(b: int, f: int, y: int, x: int, dtype: str = "f32") -> Tensor:
    """The tensor that holds the transform of (b, f, y, x) data."""
    if x < 3:
        raise SpecError("winograd.input", f"a row of {x} is narrower than the filter")
    tiles, odd = divmod(x - 2, 2)
    return Tensor(DATA_LAYOUT, (b, f, y, 4 * tiles + 3 * odd), upper={"y": (2 - y) % 8, "x": odd}, dtype=dtype)


def transform_input(data: ArrayLike, *, absolute: bool = False) -> Array:
    """Turn (b, f, y, x) into the logical array of `data_tensor`."""
    data = np.asarray(data, np.float64)
    width = data_tensor(*_shape(data)).sizes["x"]
    tiles = np.lib.stride_tricks.sliding_window_view(_widen(data, 2), 4, axis=3)[:, :, :, ::2]
    return _apply(_INPUT_MATRIX, tiles, absolute).reshape(*data.shape[:3], -1)[..., :width]


def output_width(width: int) -> int:
    """The width that comes out of the Winograd domain."""
    if width % 4 not in (0, 3):
        raise SpecError("winograd.output", f"a width of {width} ends in a tile with too few values for an output")
    return 2 * (width // 4) + (width % 4 != 0)


def transform_output(data: ArrayLike, *, absolute: bool = False) -> Array:
    """Leave the Winograd domain, by the convolution's output transform. It does not undo `transform_input`."""
    data = np.asarray(data, np.float64)
    width = output_width(_shape(data)[3])
    tiles = _widen(data, 4).reshape(*data.shape[:3], -1, 4)
    return _apply(_OUTPUT_MATRIX, tiles, absolute).reshape(*data.shape[:3], -1)[..., :width]


def _shape(data: Array) -> tuple[int, int, int, int]:
    if data.ndim != 4:
        raise SpecError("winograd.input", f"the data has shape {data.shape}, not (b, f, y, x)")
    b, f, y, x = data.shape
    return b, f, y, x


def _widen(data: Array, multiple: int) -> Array:
    return np.pad(data, [(0, 0)] * 3 + [(0, -data.shape[3] % multiple)])


def _apply(matrix: Array, tiles: Array, absolute: bool) -> Array:
    return np.asarray(tiles @ (np.abs(matrix) if absolute else matrix).T)
