"""Each function of sub-groups, emulated and in the sanitizer, against a model that loops over the lanes."""

import math

import numpy as np
import pytest

from launching import launched
from pitchspec.device.emulate.emulation import _header, _supplied
from pitchspec.device.errors import BuildError, CannotCheck, Unsupported

LANES = 8
WORDS = np.random.default_rng(0).integers(1, 1000, 2048, np.uint32)
POISON = -1
ITEM = "#define ITEM ((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))\n"


def at(values, index):
    return values[index] if 0 <= index < len(values) else POISON


def padded(values):
    return [*values, *[POISON] * (LANES - len(values))]


# `v` is the work-item's value, and `lane` its lane. A model gets the values of the sub-group, and the lane.
EXCHANGES = {
    "get_sub_group_local_id()": lambda v, lane: lane,
    "get_sub_group_size()": lambda v, lane: len(v),
    "get_max_sub_group_size()": lambda v, lane: LANES,
    "intel_sub_group_shuffle(v, lane + 1)": lambda v, lane: at(v, lane + 1),
    "intel_sub_group_shuffle((float4)(0, 0, (float)v, 0), lane / 3).z": lambda v, lane: v[lane // 3],
    "intel_sub_group_shuffle((uchar16)((uchar)v), 1).sf": lambda v, lane: v[1] % 256,
    "sub_group_shuffle((long)v << 32, 3) >> 32": lambda v, lane: v[3],
    "sub_group_shuffle_xor((half)v, 1)": lambda v, lane: v[lane ^ 1],
    "sub_group_shuffle_down(v, 3)": lambda v, lane: at(v, lane + 3),
    "sub_group_shuffle_up(v, 2)": lambda v, lane: at(v, lane - 2),
    "sub_group_broadcast(v, 2)": lambda v, lane: v[2],
    "intel_sub_group_broadcast((short)v, 0)": lambda v, lane: v[0],
    "intel_sub_group_shuffle_xor(v, 3)": lambda v, lane: v[lane ^ 3],
    "intel_sub_group_shuffle_down(v, -v, 10)": lambda v, lane: at(padded(v) + padded(-v), lane + 10),
    "intel_sub_group_shuffle_down(v, -v, 5)": lambda v, lane: at(padded(v) + padded(-v), lane + 5),
    "intel_sub_group_shuffle_up(-v, v, 3)": lambda v, lane: at(padded(-v) + padded(v), lane + 5),
    "sub_group_any(v == words[9]) != 0": lambda v, lane: WORDS[9] in v,
    "sub_group_all(v != words[9]) != 0": lambda v, lane: WORDS[9] not in v,
    "sub_group_reduce_max((float)v)": lambda v, lane: max(v),
    "isinf(sub_group_scan_exclusive_max((float)v))": lambda v, lane: lane == 0,
}
for _prefix, _type, _limit in (("", "int", 2**31), ("intel_", "short", 2**15)):
    for _op, _fold, _identity in (("add", sum, 0), ("min", min, _limit - 1), ("max", max, -_limit)):
        for _kind, _end in (("reduce", LANES), ("scan_inclusive", 1), ("scan_exclusive", 0)):
            EXCHANGES[f"{_prefix}sub_group_{_kind}_{_op}(({_type})v)"] = (
                lambda v, lane, fold=_fold, identity=_identity, end=_end: fold([identity, *v[: lane + end]])
            )
COUNTS = ["get_sub_group_id()", "get_num_sub_groups()", "get_enqueued_num_sub_groups()"]
SOURCE = f"""{ITEM}
kernel void probe(const global uint* words, global int* seen) {{
    const int v = words[ITEM], lane = ITEM % 8;
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_sub_group);
    {"".join(f"seen[{32 * row} + ITEM] = {call};" for row, call in enumerate([*EXCHANGES, *COUNTS]))}
}}"""


def run(worker, body, size=(16,), helpers="", lanes=LANES, **more):
    text = f"""{ITEM}{helpers}
    kernel void k(const global uint* words, global uint* out) {{ const uint v = words[ITEM], lane = ITEM % 8;
    {body}
    }}"""
    return launched(worker, text, [WORDS, np.zeros_like(WORDS)], size, size, lanes=lanes, **more)


def kinds(done):
    return [report.kind for report in done.reports]


@pytest.mark.parametrize("size", [(1, 1, 16), (5, 2, 2)])
def test_exchanges(worker, size):
    items, seen = math.prod(size), np.zeros((len(EXCHANGES) + len(COUNTS), 32), np.int32)
    done = launched(worker, SOURCE, [WORDS, seen], size, size, lanes=LANES, options=["-cl-std=CL2.0"])
    seen, values = done.arrays[1][:, :items], WORDS[:items].astype(int)
    for (call, model), found in zip(EXCHANGES.items(), seen, strict=False):
        wanted = [model(values[item - item % LANES :][:LANES], item % LANES) for item in range(items)]
        assert found.tolist() == wanted, call
    assert seen[-3:].tolist() == [[item // LANES for item in range(items)], *[[-(-items // LANES)] * items] * 2]
    assert {report.cause.name for report in done.reports} <= {"shuffle_out_of_range"}


def test_every_function_is_tried():
    assert {name for name, *_ in _supplied(_header("sub_groups.h")) if f"{name}(" not in SOURCE} == set()


def test_blocks(worker):
    """Each lane writes to `out` as a block what it read as one, and then the same again in its own order."""
    forms = [("", "uint", 1), ("_ui", "uint", 4), ("_us", "ushort", 8), ("_uc", "uchar", 16), ("_ul", "ulong", 2)]
    body = ""
    for row, (suffix, word, n) in enumerate(forms):
        count, start = "" if n == 1 else n, f"get_sub_group_id() * {LANES * n}"
        body += f"""{{
            {word}{count} block = intel_sub_group_block_read{suffix}{count}((const global {word}*)words + {start});
            intel_sub_group_block_write{suffix}{count}((global {word}*)(out + {row * 128}) + {start}, block);
            ((global {word}{count}*)(out + {row * 128 + 64}))[ITEM] = block; }}"""
    done = run(worker, body)
    assert not done.reports
    for (_, word, n), row in zip(forms, done.arrays[1].reshape(-1, 2, 64), strict=False):
        kind = {"uint": np.uint32, "ushort": np.uint16, "uchar": np.uint8, "ulong": np.uint64}[word]
        given = WORDS.view(kind)[: 16 * n]
        assert np.array_equal(row[0].view(kind)[: 16 * n], given)
        assert np.array_equal(row[1].view(kind)[: 16 * n], given.reshape(2, n, LANES).transpose(0, 2, 1).ravel())


@pytest.mark.slow
def test_blocks_of_images(sanitizer):
    text = """kernel void k(read_only image2d_t in, write_only image2d_t out, global ushort* seen) {
        intel_sub_group_block_write2(out, (int2)(8, 1), intel_sub_group_block_read2(in, (int2)(16, 0)));
        seen[get_local_id(0)] = intel_sub_group_block_read_us(in, (int2)(6, 2)); }"""
    pixels, shapes = np.random.default_rng(0).normal(size=(3, 10)).astype(np.float32), dict.fromkeys((0, 1), (10, 3, 1))
    done = launched(sanitizer, text, [pixels, 0 * pixels, np.zeros(8, np.uint16)], (8,), (8,), images=shapes)
    # Past the edge, a read gives the last pixel.
    assert np.array_equal(done.arrays[1][1:, 2:], pixels[:2, [4, 5, 6, 7, 8, 9, 9, 9]])
    assert np.array_equal(done.arrays[2], pixels.view(np.uint16)[2, 3:11])
    assert not done.reports


def test_sub_groups_that_share_nothing_may_take_different_branches(worker):
    body = (
        "uint sum = 0; for (uint n = 0; n < get_sub_group_id(); ++n) sum += sub_group_reduce_add(v); out[ITEM] = sum;"
    )
    done = run(worker, body, (24,))
    assert done.arrays[1][:24].tolist() == [n * WORDS[8 * n :][:8].sum() for n in range(3) for _ in range(8)]
    assert not done.reports


TWO_STAGES = """local uint partial[4];
    const uint sum = sub_group_reduce_add(v);
    if (lane == 0) partial[get_sub_group_id()] = sum;
    BARRIER
    if (get_sub_group_id() > 0) return;
    out[ITEM] = sub_group_reduce_add(lane < 4 ? partial[lane] : 0);"""


def test_the_sanitizer_serves_such_branches_beside_local_memory(sanitizer):
    done = run(sanitizer, TWO_STAGES.replace("BARRIER", "barrier(CLK_LOCAL_MEM_FENCE);"), (32,))
    assert done.arrays[1][:9].tolist() == [WORDS[:32].sum()] * 8 + [0]
    assert not done.reports


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (TWO_STAGES.replace("BARRIER", "sub_group_broadcast(v, 0);"), "data_race"),
        (TWO_STAGES.replace("BARRIER", "if (ITEM < 8) barrier(CLK_LOCAL_MEM_FENCE);"), "divergent_barrier"),
        ("out[ITEM] = v; out[32 + ITEM] = sub_group_reduce_add(v) + out[ITEM ^ 8];", "data_race"),
        ("uint unset; if (lane) unset = v; out[ITEM] = sub_group_broadcast(unset, 0);", "uninitialised_value"),
        ("uint unset; if (lane) unset = v; out[ITEM] = sub_group_broadcast(unset, 1);", None),
        ("local uint t[32]; t[ITEM] = v; sub_group_barrier(CLK_LOCAL_MEM_FENCE); out[ITEM] = t[ITEM ^ 1];", None),
    ],
)
def test_an_exchange_orders_no_memory_and_defines_no_value(sanitizer, body, kind):
    found = kinds(run(sanitizer, body, (32,)))
    assert kind in found if kind else not found


def test_some_lanes_may_shuffle_among_themselves(sanitizer):
    helper = "uint fetch(uint v, uint source) { return intel_sub_group_shuffle(v, source); }"
    done = run(
        sanitizer, "uint x = v; if (lane < 4) x = fetch(v, lane ^ 1); out[ITEM] = fetch(x, 7 - lane);", (8,), helper
    )
    assert done.arrays[1][:8].tolist() == WORDS[[7, 6, 5, 4, 2, 3, 0, 1]].tolist()


@pytest.mark.slow
def test_the_source_may_use_our_words_and_define_our_functions(native):
    helpers = """#define size 3
    #define notes 4
    #if 0
    #define sub_group_reduce_add(x) 0
    #endif
    uint sub_group_all(uint x) { return x + size; }
    #define MAKE(name) uint name##_of(uint x) { return sub_group_reduce_add(x); }
    MAKE(sum)"""
    done = run(native, "out[ITEM] = sub_group_all(sum_of(1)) + width;", helpers=helpers, options=["-Dwidth=100"])
    assert done.arrays[1][0] == 111


def test_the_width_is_the_attributes(native):
    attribute = "__attribute__((intel_reqd_sub_group_size(%s)))"
    body = "out[ITEM] = get_sub_group_size();"
    assert run(native, body, helpers=attribute % "(N * 2)", lanes=None, given={"N": 2}).arrays[1][0] == 4
    with pytest.raises(CannotCheck, match="sub_group_size"):
        run(native, body, helpers="enum { W = 8 };" + attribute % "W", lanes=None)


def test_a_function_that_is_not_emulated_is_refused_by_name(native):
    with pytest.raises(Unsupported, match="sub_group_ballot"):
        run(native, "out[ITEM] = sub_group_ballot(1).x;")
    with pytest.raises(BuildError, match="sub_group_reduce_ad"):
        run(native, "out[ITEM] = sub_group_reduce_ad(v);")


@pytest.mark.parametrize(
    "hint",
    [
        "#pragma unroll",
        "#pragma unroll 4",
        "__attribute__((opencl_unroll_hint))",
        "__attribute__((opencl_unroll_hint((2)*4)))",
    ],
)
@pytest.mark.parametrize("quick", [True, False])
def test_only_a_quick_build_leaves_a_loop_of_emulated_exchanges_rolled(worker, hint, quick):
    text = f"""kernel void k(global uint* words) {{
        uint total = 0, own = words[get_global_id(0)];
        {hint}
        for (int lane = 0; lane < 8; ++lane) total += intel_sub_group_shuffle(own, lane);
        words[get_global_id(0)] = total;
    }}"""
    done = launched(worker, text, [WORDS[:8]], (8,), (8,), lanes=LANES, quick=quick)
    assert done.arrays[0].tolist() == [WORDS[:8].sum()] * 8
    has_hint = "unroll" in done.build.program.text.partition("void k_v0")[2]
    assert has_hint != (quick and done.build.emulation.exchanges)
