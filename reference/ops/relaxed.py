"""What built-in functions may err by under `-cl-unsafe-math-optimizations`, from OpenCL C's table for that option."""

import numpy as np

from ..elements import Array

_ULP = 2.0**-23
_ULPS = {
    **dict.fromkeys(("arcsin", "arccos", "arctan"), 4096),
    **dict.fromkeys(("arcsinh", "arccosh", "arctanh", "arctan2", "sinh", "cosh", "tanh", "tan"), 8192),
    **dict.fromkeys(("cbrt", "expm1", "log1p", "power"), 8192),
}
_ABSOLUTE = {
    **dict.fromkeys(("log", "log2", "log10"), 2.0**-21),
    # These may be written with a logarithm or an exponential near 1, and a rounding or two beside it.
    **dict.fromkeys(("expm1", "log1p", "arcsinh", "arccosh", "arctanh"), 2.0**-20),
}


def relaxed_error(function: str, operand: Array, value: Array) -> Array:
    """Beyond the error that is always allowed. `function` is NumPy's name."""
    x, size = (np.nan_to_num(np.abs(np.asarray(each, np.float64)), posinf=0) for each in (operand, value))
    # Past ±π OpenCL says only "larger". An error in reducing the angle grows with it.
    wave = 2.0**-11 * np.maximum(1, x / np.pi)
    if function in ("sin", "cos"):
        return np.asarray(wave)
    ulps = 2 * x if function in ("exp", "exp2") else _ULPS.get(function, 0)
    error = ulps * _ULP * size + _ABSOLUTE.get(function, 0)
    if function == "tan":
        with np.errstate(divide="ignore"):
            error = error + wave * (1 + size) / np.maximum(np.abs(np.cos(x)) - wave, 0)
    return np.asarray(error)
