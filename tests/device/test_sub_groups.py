"""Each function of the sub-group emulation, against a model that loops over the lanes."""

import math
import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from pitchspec.device.builder import Builder, Request
from pitchspec.device.launch import Buffer, Launch
from pitchspec.device.program import Template
from pitchspec.device.source import load_source
from pitchspec.device.worker import Worker

LANES = 8
LOCAL_SIZES = [(1, 1, 16), (4, 3, 2), (20, 1, 1)]
ROOM = 8 * 24
WORDS = np.random.default_rng(0).integers(1, 1000, ROOM, np.uint32)

# `v` is the work-item's value, and `lane` its lane. A model gets the values of the sub-group, the lane, and the
# sub-group's number.
EXCHANGES = {
    "get_sub_group_id()": lambda v, lane, group: group,
    "get_sub_group_local_id()": lambda v, lane, group: lane,
    "get_sub_group_size()": lambda v, lane, group: len(v),
    "get_max_sub_group_size()": lambda v, lane, group: LANES,
    "intel_sub_group_shuffle(v, lane / 2)": lambda v, lane, group: v[lane // 2],
    "intel_sub_group_shuffle((float4)(0, 0, (float)v, 0), lane / 3).z": lambda v, lane, group: v[lane // 3],
    "sub_group_shuffle((long)v << 32, 3) >> 32": lambda v, lane, group: v[3],
    "sub_group_broadcast(v, 2)": lambda v, lane, group: v[2],
    "intel_sub_group_shuffle_xor(v, 3)": lambda v, lane, group: v[lane ^ 3],
    "sub_group_shuffle_xor(v, 1)": lambda v, lane, group: v[lane ^ 1],
    "intel_sub_group_shuffle_down(v, -v, 5)": lambda v, lane, group: [*v, *-v][lane + 5] if len(v) == LANES else None,
    "intel_sub_group_shuffle_up(-v, v, 3)": lambda v, lane, group: [*-v, *v][lane + 5] if len(v) == LANES else None,
    "sub_group_reduce_add(v)": lambda v, lane, group: sum(v),
    "sub_group_reduce_min(v)": lambda v, lane, group: min(v),
    "sub_group_reduce_max((float)v)": lambda v, lane, group: max(v),
    "sub_group_scan_exclusive_add(v)": lambda v, lane, group: sum(v[:lane]),
    "sub_group_scan_inclusive_add(v)": lambda v, lane, group: sum(v[: lane + 1]),
    "sub_group_any(v == words[9])": lambda v, lane, group: WORDS[9] in v,
    "sub_group_all(v != words[9])": lambda v, lane, group: WORDS[9] not in v,
    "neighbour(v, shared)": lambda v, lane, group: v[lane ^ 1],
}
BLOCKS = [(suffix, count) for suffix in ("", "_us") for count in ("", "2", "4", "8")]

_HEAD = """
#define ITEM ((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))
static int neighbour(int v, __local int* shared)
{
    shared[ITEM] = v;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    return shared[ITEM ^ 1];
}
KERNEL(probe)(const __global uint* words, __global int* seen, __global uint* read, __global uint* written)
{
    __local int shared[32];
    const int v = words[ITEM], lane = ITEM % 8, start = ITEM / 8 * 64;
"""


def block_lines(row, suffix, count):
    """Each lane notes what it read, and writes its own stretch of `words` as a block."""
    word, n = "ushort" if suffix else "uint", int(count or 1)
    source, target = f"(const __global {word}*)words", f"(__global {word}*)(written + {row * ROOM})"
    own = f"vload{count}(ITEM, {source})" if count else f"({source})[ITEM]"
    return f"""{{
        const {word}{count} block = intel_sub_group_block_read{suffix}{count}({source} + start);
        for (int j = 0; j < {n}; ++j)
            read[{row * ROOM} + ITEM * 8 + j] = ((const {word}*)&block)[j];
        intel_sub_group_block_write{suffix}{count}({target} + start, {own});
    }}\n"""


SOURCE = "".join(
    [
        _HEAD,
        *(f"seen[{32 * row} + ITEM] = {call};\n" for row, call in enumerate([*EXCHANGES, "get_num_sub_groups()"])),
        *(block_lines(row, *block) for row, block in enumerate(BLOCKS)),
        "}\n",
    ]
)


@pytest.fixture(scope="module")
def outputs():
    """By local size. The source states no sub-group size, so no device's own sub-groups are used."""
    found = {}
    with Worker() as worker:
        builder = Builder(worker, Template(load_source([(Path("probe.cl"), SOURCE)]), lanes=LANES), (), None)
        for size in LOCAL_SIZES:
            build = builder.get(Request({}, size))
            assert build.lanes == "8"
            results = [np.zeros((len(EXCHANGES) + 1) * 32, np.int32), *np.zeros((2, len(BLOCKS) * ROOM), np.uint32)]
            buffers = [*map(Buffer, [WORDS, *results])]
            launch = Launch(buffers, build.calls({}, buffers, [0, 1, 2, 3], size, size))
            seen, read, written = worker.launch(launch, 30).buffers[1:4]
            found[size] = seen.reshape(-1, 32), read.reshape(-1, ROOM), written.reshape(-1, ROOM)
    return found


@pytest.mark.parametrize("call", EXCHANGES)
def test_exchange(outputs, call):
    for size, (seen, _, _) in outputs.items():
        values = WORDS[: math.prod(size)].astype(int)
        for item in range(len(values)):
            group, lane = divmod(item, LANES)
            wanted = EXCHANGES[call](values[group * LANES :][:LANES], lane, group)
            # A lane that a short sub-group lacks has no defined value.
            assert wanted is None or seen[[*EXCHANGES].index(call), item] == wanted, (size, item)


def test_a_short_sub_group_is_counted(outputs):
    assert [seen[-1, 0] for seen, _, _ in outputs.values()] == [2, 3, 3]


@pytest.mark.parametrize(("suffix", "count"), BLOCKS)
def test_block_read_and_write(outputs, suffix, count):
    row, n, word = BLOCKS.index((suffix, count)), int(count or 1), np.uint16 if suffix else np.uint32
    for size, (_, read, written) in outputs.items():
        wanted = np.zeros(ROOM, np.uint32).view(word)
        for item in range(math.prod(size)):
            for j in range(n):
                place = item // LANES * 64 + item % LANES + j * LANES
                assert read[row, item * 8 + j] == WORDS.view(word)[place]
                wanted[place] = WORDS.view(word)[item * n + j]
        assert np.array_equal(written[row].view(word), wanted)


def test_every_function_is_tried():
    header = (files("pitchspec.device") / "include/sub_groups.h").read_text()
    supplied = set(re.findall(r"#define ([a-z]\w+)", header)) - {"intel_reqd_sub_group_size"}
    assert {name for name in supplied if f"{name}(" not in SOURCE} == set()
