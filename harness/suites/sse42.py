from collections.abc import Iterator

from ..tasks import Check
from .built_in import ONE_BUILD, built_in


def sse42(seed: int) -> Iterator[Check]:
    """The SSE4.2-shaped convolution, in blocked, flat, grouped and 1-D formats."""
    yield built_in("sse42/grouped", "convolution_sse42", 0.1, features="none")
    for name, layouts, features, share in (
        ("post_ops", "weights=OIhw8i8o", "post_ops", 0.02),
        ("flat", "input0=nhwc weights=Ohwi8o", "none", 0.05),
        ("flat_grouped", "input0=nchw weights=gOhwi8o", "none", 0.05),
        ("1-d", "input0=nCw8c output=nCw8c weights=gOIw8i8o", "none", 0.05),
    ):
        yield built_in(f"sse42/{name}", "convolution_sse42", share, ONE_BUILD, layouts=layouts, features=features)
