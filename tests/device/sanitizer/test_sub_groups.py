import numpy as np
import pytest

from pitchspec.device.causes import Cause
from pitchspec.device.errors import BuildError


@pytest.mark.parametrize("lanes", [1, 3, 8, 128])
def test_folds_at_any_width_with_a_short_last_sub_group(run, lanes):
    x = np.random.default_rng(0).integers(-99, 99, 200, np.int32)
    body = """vstore4((int4)(sub_group_reduce_add(x[i]), sub_group_scan_inclusive_max((half)x[i]),
        sub_group_scan_exclusive_min((char)x[i]), sub_group_broadcast((double16)x[i], 0).sf), i, y);"""
    outcome = run(body, x=x, y=np.zeros(800, np.int32), size=200, local=200, lanes=lanes)
    expected = [
        [part.sum(), part[: n + 1].max(), part[:n].min(initial=127), part[0]]
        for part in np.split(x, range(lanes, 200, lanes))
        for n in range(len(part))
    ]
    assert (outcome.reports, outcome.y.reshape(-1, 4).tolist()) == ([], expected)


def test_work_group_functions_in_a_short_last_group(run):
    body = """y[i] = work_group_reduce_min((half)i) + 100 * work_group_scan_exclusive_add(1)
        + 1000 * !work_group_all(i < 12);"""
    expected = [i // 8 * 8 + 100 * (i % 8) + 1000 * (i >= 8) for i in range(13)]
    assert run(body, size=13).y[:13].tolist() == expected


def test_intels_shuffles_take_two_values_end_to_end(run):
    body = """y[i] = intel_sub_group_shuffle_down((int2)lane, (int2)(lane + 4), 3).y * 10
        + intel_sub_group_shuffle_up(lane, lane + 4, 1);"""
    assert run(body).y.tolist() == [33, 44, 55, 66] * 4


def test_lanes_that_are_behind_in_a_loop_go_first(run):
    body = """for (int n = 0; n < 3; ++n) {
            y[i] += sub_group_shuffle(n + 1, 3 - lane);
            if (lane < 2) y[i] += sub_group_shuffle_xor(10, 1);
        }"""
    outcome = run(body)
    assert (outcome.reports, outcome.y.tolist()) == ([], [36, 36, 6, 6] * 4)


@pytest.mark.parametrize("lanes", [8, 128])
def test_non_uniform_functions_see_the_active_lanes(run, lanes):
    body = """if (lane % 3) {
        uint4 odd = sub_group_ballot(lane & 1);
        int found[8] = {!!sub_group_elect(), sub_group_broadcast_first(i), sub_group_ballot_bit_count(odd),
            sub_group_ballot_exclusive_scan(odd), sub_group_ballot_find_msb(odd & get_sub_group_le_mask()),
            sub_group_non_uniform_scan_exclusive_mul(lane < 6 ? 2.0f : 1), sub_group_clustered_reduce_or(lane, 4),
            !!sub_group_non_uniform_all_equal(lane % 3 > 0) + 2 * !!sub_group_inverse_ballot(odd)};
        vstore8(vload8(0, found), i, y); }"""
    outcome = run(body, y=np.zeros(8 * lanes, np.int32), size=lanes, local=lanes, lanes=lanes)
    active = [lane for lane in range(lanes) if lane % 3]
    odd = [lane for lane in active if lane % 2]
    for lane in active:
        assert outcome.y[8 * lane :][:8].tolist() == [
            *(lane == 1, 1, len(odd), sum(other < lane for other in odd), max(other for other in odd if other <= lane)),
            2 ** sum(other < min(lane, 6) for other in active),
            np.bitwise_or.reduce([other for other in active if other // 4 == lane // 4]),
            1 + 2 * (lane in odd),
        ]
    assert outcome.reports == []


def test_a_block_is_spread_over_the_lanes(run):
    body = "uint2 v = intel_sub_group_block_read2(x + i / 4 * 8); intel_sub_group_block_write2(y + i / 4 * 8, v.yx);"
    outcome = run(body, types=("uint", "uint"), size=8)
    assert outcome.y.tolist() == [i ^ 4 for i in range(16)]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("if (fault ? lane < 2 : l < 4) y[i] = sub_group_reduce_add(i);", Cause.missing_lanes),
        ("if (lane || !fault) sub_group_barrier(CLK_LOCAL_MEM_FENCE);", Cause.missing_lanes),
        ("y[i] = sub_group_broadcast(i, lane * fault);", Cause.lanes_disagree),
        ("y[i] = sub_group_broadcast(i, 3 + fault);", Cause.broadcast_out_of_range),
        ("int v = sub_group_shuffle_down(i, 1); if (lane < 3 + fault) y[i] = v;", Cause.shuffle_out_of_range),
        ("int v = sub_group_shuffle_up(i, 1); if (lane >= 1 - fault) y[i] = v;", Cause.shuffle_out_of_range),
        ("if (lane < 2) y[i] = sub_group_shuffle(i, 1 + fault);", Cause.shuffle_from_idle_lane),
        ("if (lane) y[i] = sub_group_non_uniform_broadcast(i, 1 - fault);", Cause.shuffle_from_idle_lane),
        ("y[i] = sub_group_ballot_find_lsb(sub_group_ballot(!fault));", Cause.empty_ballot),
        ("y[i] = fault ? sub_group_clustered_reduce_add(i, 8) : 0;", Cause.bad_cluster_size),
        ("if (lane || !fault) y[i] = intel_sub_group_block_read((global uint*)x);", Cause.partial_block_read),
        ("y[i] = intel_sub_group_block_read((global uint*)x + lane * fault);", Cause.scattered_block_read),
        ("if (i < 4) intel_sub_group_block_write((global uint*)y + fault, 1);", Cause.misaligned_block),
    ],
)
def test_each_misuse_is_told_apart(planted, body, cause):
    assert {(report.kind, report.cause) for report in planted(body)} == {("undefined_sub_group_use", cause)}


def test_a_block_write_needs_a_full_sub_group(run):
    reports = run("intel_sub_group_block_write((global uint*)y, 1);", size=3, local=3).reports
    assert [report.cause for report in reports] == [Cause.partial_block_write]


def test_khronos_shuffles_take_no_vectors(run):
    with pytest.raises(BuildError, match="sub_group_shuffle_xor"):
        run("y[i] = sub_group_shuffle_xor((float4)(i), 1).x;")
