"""Files of many kernels, non-uniform work-groups and integer dot products."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from launching import launched
from pitchspec.device.build.builder import Builder
from pitchspec.device.build.request import Request
from pitchspec.device.build.template import Template
from pitchspec.device.errors import BuildError, CannotCheck
from pitchspec.device.source.files import load_source

MANY = """#define NEGATED(x) -x
#define SCALING(name, factor) \\
kernel void scale_##name(global int* x) { \\
    x[0] = times(-NEGATED(x[0]), factor) + sub_group_reduce_add(0); }
int times(int a, int b) { return a * b; }
int helper_of_broken(void) { return undeclared; }
SCALING(twice, 2)
SCALING(thrice,
        3)
__attribute__((unknown_to_all(1))) kernel void broken(global int* x) { *x = helper_of_broken(); }
kernel void plain(global int* x) {
#ifdef M_PI_F
    #pragma unroll COUNT
    for (int n = 0; n < 2; ++n)
        x[n] += CAT(1, COUNT);
#endif
}
"""


def many(worker, entry, text=MANY):
    return launched(worker, text, [np.array([5], np.int32)], (1,), (1,), entry=entry, given={"COUNT": 2})


def test_a_kernel_is_built_apart_from_the_others(worker):
    assert many(worker, "scale_thrice").arrays[0] == 15


def test_lines_and_conditions_are_the_compilers(sanitizer):
    done = many(sanitizer, "plain")
    assert done.arrays[0] == 17
    assert done.reports[0].places == (("k.cl", 15),)


def test_the_kernels_own_errors_are_shown(native, sanitizer):
    with pytest.raises(BuildError, match=r"k\.cl:6:.*undeclared"):
        many(native, "broken")
    with pytest.raises(BuildError, match="not for this device"):
        many(sanitizer, "plain", MANY + "#error not for this device\n")
    with pytest.raises(
        CannotCheck, match="defines broken, plain, scale_thrice, scale_twice; there is no kernel 'scale'"
    ):
        many(sanitizer, "scale")


def test_a_file_of_one_kernel_must_build_as_a_whole(sanitizer):
    with pytest.raises(BuildError, match="undeclared"):
        many(sanitizer, None, "int unused(void) { return undeclared; }\nkernel void k(global int* x) {}")


def test_cases_that_differ_in_a_condition_share_no_build(sanitizer):
    """The name in the condition is pasted together, which the outline cannot follow."""
    text = "#if CAT(MO, DE)\nkernel void k(global int* x) { *x = 1; }\n#else\nkernel void k(global int* x) {}\n#endif\n"
    builder = Builder(sanitizer, Template(load_source([(Path("k.cl"), text + "kernel void other() {}")])), (), "k")
    assert ["*x = 1" in builder.get(Request({"MODE": mode})).program.text for mode in (0, 1)] == [False, True]


QUERIES = "global_id", "local_id", "group_id", "local_size", "enqueued_local_size", "num_groups", "global_size"


def test_non_uniform_work_groups(worker):
    text = f"""int count(local int* items) {{
        if (!get_local_linear_id()) *items = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(items);
        barrier(CLK_LOCAL_MEM_FENCE);
        return *items;
    }}
    kernel void k(global int* seen) {{
        local int items;
        seen += get_global_linear_id() * {3 * len(QUERIES) + 1};
        *seen++ = count(&items);
        for (uint axis = 0; axis < get_work_dim(); ++axis) {{ {"".join(f"*seen++ = get_{q}(axis);" for q in QUERIES)} }}
    }}"""
    extents, sizes = (7, 3, 5), (3, 4, 2)
    done = launched(
        worker, text, [np.zeros((5, 3, 7, 3 * len(QUERIES) + 1), np.int32)], extents, sizes, options=["-cl-std=CL2.0"]
    )
    assert not done.reports
    for place in itertools.product(*map(range, extents)):
        wanted = [
            [at, at % size, at // size, min(size, extent - at // size * size), size, -(-extent // size), extent]
            for at, extent, size in zip(place, extents, sizes, strict=True)
        ]
        assert done.arrays[0][place[::-1]].tolist() == [np.prod([axis[3] for axis in wanted]), *np.ravel(wanted)]


def test_a_required_work_group_size_still_holds(native):
    text = (
        "__attribute__((reqd_work_group_size(2 * 2, 1, 1))) kernel void k(global int* x) { x[get_global_id(0)] = 1; }"
    )
    assert launched(native, text, [np.zeros(7, np.int32)], (6,), (4,)).arrays[0].sum() == 6
    with pytest.raises(CannotCheck, match="reqd_work_group_size"):
        launched(native, text, [np.zeros(7, np.int32)], (6,), (5,))


def test_integer_dot_products(worker):
    forms = {
        "uu_uint": ("uchar", "uchar"),
        "ss_int": ("char", "char"),
        "us_int": ("uchar", "char"),
        "su_int": ("char", "uchar"),
    }
    body = "".join(
        f"""*out++ = dot(as_{a}4(x), as_{b}4(y)); *out++ = dot_4x8packed_{form}(x, y);
        *out++ = dot_acc_sat(as_{a}4(x), as_{b}4(y), ({form[3:]})z); *out++ = dot_acc_sat_4x8packed_{form}(x, y, z);"""
        for form, (a, b) in forms.items()
    )
    text = f"""kernel void k(global uint* in, global long* out) {{
        const uint n = get_global_id(0), x = in[3 * n], y = in[3 * n + 1], z = in[3 * n + 2];
        out += 16 * n;
    #ifdef cl_khr_integer_dot_product
        {body}
    #endif
    }}"""
    words = np.random.default_rng(0).integers(0, 2**32, (24, 3), np.uint32)
    words[:18, 2] = [2**31 - 5, 2**31 + 5, 2**32 - 5] * 6
    found = launched(worker, text, [words, np.zeros((24, 4, 4), np.int64)], (24,)).arrays[1]
    for row, (form, kinds) in enumerate(forms.items()):
        a, b = (words[:, n].copy().view("u1" if kind == "uchar" else "i1").astype(int) for n, kind in enumerate(kinds))
        product, result = (a * b).reshape(-1, 4).sum(1), np.iinfo(np.uint32 if form == "uu_uint" else np.int32)
        total = np.clip(product + words[:, 2].astype(result.dtype), result.min, result.max)
        assert np.array_equal(found[:, row], np.stack([product, product, total, total], 1)), form
