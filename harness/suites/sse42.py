from collections.abc import Iterator

from pitchspec.harness.runs.tasks import Check

from .built_in import ONE_BUILD, beginning_with, built_in

# Around a whole step of four channel blocks, with a last step that is narrower than three columns.
_EDGES = [{"i": 3, "o": outputs, "x": 4, "filter_x": 2, "bias": 1} for outputs in (31, 32, 33)]


def sse42(seed: int) -> Iterator[Check]:
    """The SSE4.2-shaped convolution, in blocked, flat, grouped and 1-D formats."""
    for name, layouts, features, share, detectors in (
        ("grouped", "weights=gOIhw8i8o", "none", 0.1, ()),
        ("post_ops", "weights=OIhw8i8o", "post_ops", 0.02, ONE_BUILD),
        ("flat", "input0=nhwc weights=Ohwi8o", "none", 0.05, ONE_BUILD),
        ("flat_grouped", "input0=nchw weights=gOhwi8o", "none", 0.05, ONE_BUILD),
        ("1-d", "input0=nCw8c output=nCw8c weights=gOIw8i8o", "none", 0.05, ONE_BUILD),
    ):
        check = built_in(f"sse42/{name}", "convolution_sse42", share, detectors, layouts=layouts, features=features)
        yield beginning_with(check, "convolution", _EDGES)
