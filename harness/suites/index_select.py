from collections.abc import Iterator

from pitchspec.harness.runs.tasks import Check

from .built_in import ONE_BUILD, built_in


def index_select(seed: int) -> Iterator[Check]:
    """Gathers along each axis and reversals, in bfyx and yxfb, padded, in every type."""
    yield built_in("index_select/f32", "index_select", 0.25, layouts="input0=bfyx")
    for dtype, layout, features in (
        ("f16", "yxfb", "axes"),
        ("u8", "bfyx", "axes"),
        ("i8", "yxfb", "reverse"),
        ("i32", "yxfb", "none"),
        ("i64", "bfyx", "none"),
    ):
        header = {"layouts": f"input0={layout} input1=input0", "dtypes": f"input0={dtype}", "features": features}
        yield built_in(f"index_select/{dtype}", "index_select", 0.03, ONE_BUILD, (), **header)
