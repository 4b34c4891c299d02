from collections.abc import Iterator

from pitchspec.harness.runs.tasks import Check

from .built_in import ONE_BUILD, built_in

CONVERSIONS = (
    *(("f32", target) for target in ("f16", "i8", "u8", "i32", "i64")),
    *((source, "f32") for source in ("f16", "u8", "i64")),
    *(("f16", "i8"), ("i8", "f16"), ("i32", "u8"), ("i64", "i32")),
)


def reorder(seed: int) -> Iterator[Check]:
    """Conversions between element types, in both roundings, and the three kinds of mean."""
    yield built_in("reorder/mean", "reorder", 0.2, layouts="output=b_fs_yx_fsv4")
    yield built_in("reorder/mean_u8", "reorder", 0.05, ONE_BUILD, dtypes="input0=u8 output=f16")
    truncating = {"dtypes": "output=i8", "features": "none", "rounding": "toward_zero"}
    yield built_in("reorder/toward_zero", "reorder", 0.05, ONE_BUILD, (), **truncating)
    for source, target in CONVERSIONS:
        dtypes = f"input0={source} output={target}"
        yield built_in(f"reorder/{source}_to_{target}", "reorder", 0.04, ONE_BUILD, dtypes=dtypes, features="none")
