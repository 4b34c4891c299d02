"""An error bound for any NumPy function, found by running it on arrays that keep account of their roundings."""

from .account import widened
from .expected import expected_of, expected_of_each

__all__ = ["expected_of", "expected_of_each", "widened"]
