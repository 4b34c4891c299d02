import itertools

import numpy as np
import pytest

from pitchspec.device.causes import Cause

LOCAL, GLOBAL = "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"
TICKET = "(volatile global atomic_int*)x"
BETWEEN, WITHIN = Cause.race_between_groups, Cause.race_in_group


def last_group(take_ticket):
    return f"if (l == 0) {{ y[i] = 1; {take_ticket} if (ticket == 1) y[1] = y[0] + y[8]; }}"


RACES = {
    "no barrier": (f"local int a[8]; a[l] = l; if (!fault) barrier({LOCAL}); if (l == 7) y[i] = a[0];", WITHIN),
    "wrong fence": (f"local int a[8]; a[l] = l; barrier(fault ? {GLOBAL} : {LOCAL}); y[i] = a[7 - l];", WITHIN),
    "refilled tile": (
        f"""local int a[8];
        for (int n = 0; n < 2; ++n) {{ a[l] = n; barrier({LOCAL}); y[i] += a[7 - l]; if (!fault) barrier({LOCAL});
        }}""",
        WITHIN,
    ),
    "other group": (f"y[i] = i + 1; barrier({GLOBAL}); x[i] = y[i ^ (fault ? 8 : 1)];", BETWEEN),
    "read, then written": ("int v = x[0]; if (i == 15) x[!fault] = v + 5;", BETWEEN),
    "first of many readers": (f"int v = x[i / 8]; if (!fault) barrier({GLOBAL}); if (l == 7) x[i / 8] = 9;", WITHIN),
    "sub-group barrier": (
        f"local int a[8]; a[l] = l; sub_group_barrier({LOCAL}); y[i] = a[l ^ (fault ? 4 : 1)];",
        WITHIN,
    ),
    "reader in another sub-group": (
        f"int v = l < 4 || fault ? x[i / 8] : 0; sub_group_barrier({GLOBAL}); if (l == 0) x[i / 8] = 9;",
        WITHIN,
    ),
    "components": ("if (i == 0) ((global int4*)y)->xz = 1; if (i == 8) (*(global int4*)y)[1 + fault] = 2;", BETWEEN),
    "read of components": (
        "global int4* v = (global int4*)y; if (i == 0) v->y = 1; if (i == 8) x[0] = fault ? v->yz.x : v->zw.x + v->x;",
        BETWEEN,
    ),
    "components of three": (
        """global int3* v = (global int3*)y; if (i == 0) v->x += 1; if (i == 8) { v->yz = v->z + 1;
        if (fault) v->x = 5; }""",
        BETWEEN,
    ),
    "subscript of a vector": ("if (i == 0) y[1] = 1; if (i == 8) x[0] = (*(global int4*)y)[fault];", BETWEEN),
    "bytes": ("if (i == 0) y[1] = 1; if (l == 0) ((global char*)y)[fault ? 0 : i / 8] = i + 1;", BETWEEN),
    "same value": ("y[0] = fault ? i / 8 + 1 : 1; x[i] = y[0];", BETWEEN),
    "reset of a counter": ("if (i == 0) y[!fault] = 0; if (i >= 8) atomic_add(y, 1);", BETWEEN),
    "reset before a barrier": (f"if (i == 0) y[0] = 5; barrier({GLOBAL}); if (i < 8 || fault) atomic_inc(y);", BETWEEN),
    "plain read of a counter": ("atomic_inc(y); if (i == 15) x[0] = fault ? y[0] : atomic_or(y, 0);", BETWEEN),
    "narrow scope": (
        f"if (!l) atomic_fetch_add_explicit({TICKET}, 1, memory_order_relaxed,"
        " fault ? memory_scope_work_group : memory_scope_device);",
        BETWEEN,
    ),
    "relaxed ticket": (
        last_group(
            f"int ticket = atomic_fetch_add_explicit({TICKET}, 1, fault ? memory_order_relaxed : memory_order_acq_rel);"
        ),
        BETWEEN,
    ),
    "fences round a ticket": (
        last_group(
            f"""atomic_work_item_fence({GLOBAL}, memory_order_release,
        fault ? memory_scope_work_group : memory_scope_device);
            int ticket = atomic_inc(x); atomic_work_item_fence({GLOBAL}, memory_order_acquire, memory_scope_device);"""
        ),
        BETWEEN,
    ),
    "ticket for a whole group": (
        f"""local int last; y[i] = 1; if (!fault) barrier({GLOBAL});
        if (l == 0) last = atomic_fetch_add({TICKET}, 1);
        barrier({LOCAL} | {GLOBAL}); if (last) x[i] = y[l];""",
        BETWEEN,
    ),
    "flag that is polled": (
        f"""if (i == 4) {{ y[0] = 5;
        atomic_store_explicit({TICKET}, 1, fault ? memory_order_relaxed : memory_order_release); }}
        if (i == 0) {{ while (!atomic_load({TICKET})) {{}} y[1] = y[0]; }}""",
        WITHIN,
    ),
    "copy in flight": (
        f"""local int a[8]; event_t e = async_work_group_copy(a, x, 8, 0); barrier({LOCAL});
        if (fault) y[i] = a[l]; wait_group_events(1, &e); y[i] = a[l];""",
        WITHIN,
    ),
    "copy of unfinished data": (
        f"""local int a[8]; a[l] = 1; if (!fault) barrier({LOCAL});
        event_t e = async_work_group_copy(y + i - l, a, 8, 0); wait_group_events(1, &e);""",
        WITHIN,
    ),
    "lock step": (
        f"local int a[8]; a[l] = l; if (!fault) sub_group_barrier({LOCAL}); y[i] = a[l & 4];",
        Cause.race_in_lock_step,
    ),
    "lost update": ("if (i < 4) y[fault ? 0 : i] += i + 1;", Cause.lost_update),
}


@pytest.mark.parametrize("name", RACES)
def test_a_race_is_found_and_its_mend_is_clean(planted, name):
    body, cause = RACES[name]
    causes = {report.cause for report in planted(body) if report.kind == "data_race"}
    assert cause in causes
    assert cause != Cause.race_in_lock_step or causes == {cause}


def test_a_race_has_both_places(planted):
    (report,) = planted("if (i == 3) y[2] = 1;\nif (i == 9) x[0] = y[1 + fault];")
    assert (report.places, report.work_items) == ((("k.cl", 2), ("k.cl", 1)), ((9,), (3,)))
    assert (report.name, report.buffer, report.offset) == ("y", 1, 8)


SCRIPTED = f"""for (int step = 0; step < 4; ++step) {{
    const int order = x[16 * step + i], action = order % 8;
    int seen = action == 1 ? y[0] : action == 3 ? atomic_or(y, 0) : action == 4 ? atomic_inc(y) : 0;
    if (action == 2) y[0] = 1000 * (16 * step + i + 1);
    if (order & 8) sub_group_barrier({GLOBAL});
    if (order & 16) barrier({GLOBAL});
}}"""
READ, WRITE, ATOMIC_READ, ATOMIC_WRITE = 1, 2, 3, 4


def has_race(actions, sub_group_barriers, barriers):
    """By the definition, over all pairs. Each argument has a row for each step and a column for each work-item."""
    for (early, one), (late, other) in itertools.combinations(np.argwhere(actions).tolist(), 2):
        pair = {actions[early, one], actions[late, other]}
        conflicts = WRITE in pair or pair == {READ, ATOMIC_WRITE}
        in_sub_group = one // 4 == other // 4 and sub_group_barriers[early:late, one].any()
        in_group = one // 8 == other // 8 and barriers[early:late, one].any()
        if conflicts and one != other and not in_sub_group and not in_group:
            return True
    return False


def test_random_programs_race_just_when_the_definition_says(run):
    random, verdicts = np.random.default_rng(0), []
    for _ in range(1500):
        actions = np.zeros((4, 16), np.int32)
        common, rare = random.choice([READ, ATOMIC_READ, ATOMIC_WRITE]), random.integers(1, 5, 2)
        for action in [*[common] * random.integers(7), *rare]:
            actions[random.integers(4), random.integers(random.choice([4, 8, 9]))] = action
        sub_group_barriers = random.integers(2, size=(4, 4)).repeat(4, axis=1)
        barriers = random.integers(2, size=(4, 2)).repeat(8, axis=1)
        script = (actions + 8 * sub_group_barriers + 16 * barriers).astype(np.int32).ravel()
        verdicts.append(has_race(actions, sub_group_barriers, barriers))
        assert bool(run(SCRIPTED, x=script).reports) == verdicts[-1], script.reshape(4, 16)
    assert 300 < sum(verdicts) < 1200


def test_a_compare_and_swap_loop_is_no_race(run):
    outcome = run("int old; do old = y[0]; while (atomic_cmpxchg(y, old, old + i) != old);")
    assert (outcome.reports, outcome.y[0]) == ([], sum(range(16)))


def test_a_lock_orders_many_work_items(run):
    body = f"""int free; do free = 0; while (!atomic_compare_exchange_weak({TICKET}, &free, 1)); y[0]++;
        atomic_store({TICKET}, 0);"""
    outcome = run(body, size=4096, local=64, max_work=10**6)
    assert (outcome.reports, outcome.y[0]) == ([], 4096)


def test_atomic_functions_give_the_right_values(run):
    body = """atomic_add(y, i); atomic_sub(y + 1, i); atomic_min(y + 2, -i); atomic_max((global uint*)y + 3, (uint)-i);
        atomic_or(y + 4, 1 << i); atomic_xor(y + 5, 3 << i); atomic_dec(y + 6); atom_add((global long*)y + 4, 1l << 30);
        if (!i) { y[10] = atomic_xchg(x + 7, 1); y[11] = atomic_and(x + 15, 6) + x[15]; }"""
    assert run(body).y[:12].tolist() == [120, -120, -15, -1, 0xFFFF, 0x10001, -16, 0, 0, 4, 7, 21]


def test_a_strided_copy_gathers(run):
    body = """local int a[8]; event_t e = async_work_group_strided_copy(a, x, 8, 2, 0); wait_group_events(1, &e);
        y[i] = a[l];"""
    np.testing.assert_array_equal(run(body).y, np.tile(np.arange(0, 16, 2), 2))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"if (l < 8 - fault) barrier({LOCAL});", Cause.missing_work_items),
        ("if (l < 4 * fault) wait(); else wait();", Cause.missing_work_items),
        (f"for (int n = 0; n < 2; ++n) if (n == l % 2 * fault) barrier({LOCAL});", Cause.missing_work_items),
        (f"barrier(l * fault ? {LOCAL} : {GLOBAL});", Cause.work_items_disagree),
        ("if (l || !fault) y[i] = work_group_reduce_add(i);", Cause.missing_work_items),
        ("y[i] = work_group_broadcast(i, 7 + fault);", Cause.group_broadcast_out_of_range),
        (
            "local int a[8]; event_t e = async_work_group_copy(a, x, 8, 0); if (!fault) wait_group_events(1, &e);",
            Cause.copy_not_awaited,
        ),
    ],
)
def test_work_items_must_meet(planted, body, cause):
    assert {report.cause for report in planted(body, top=f"void wait(void) {{ barrier({LOCAL}); }}")} == {cause}


def test_loops_of_different_lengths_end_before_a_barrier(run):
    body = f"""for (int n = 0; n < 3; ++n) {{
            int k = 0;
            while (true) {{ int t = k++; if (t < l) continue; if (t > l + n) break; y[i]++; }}
            barrier({LOCAL});
        }}"""
    outcome = run(body)
    assert (outcome.reports, outcome.y.tolist()) == ([], [6] * 16)


def test_an_iteration_that_is_cut_short_counts_as_one(run):
    body = f"""int n = 0;
        while (n++ < 3) {{ int own = l; barrier({LOCAL}); if (own == n) continue; y[i]++; }}"""
    outcome = run(body)
    assert (outcome.reports, outcome.y[:8].tolist()) == ([], [3, 2, 2, 2, 3, 3, 3, 3])


@pytest.mark.parametrize(
    ("body", "right"),
    [
        ("s[l] = x[i]; y[i] = s[l ^ 1];", lambda x: x[:, [1, 0, 3, 2]]),
        ("if (lane == 3) s[l] = x[i]; y[i] = s[l | 3];", lambda x: x[:, [3] * 4]),
        (
            "s[l] = x[i]; for (int n = 2; n; n /= 2) if (lane < n) s[l] += s[l + n]; y[i] = s[l - lane];",
            lambda x: x.sum(1, keepdims=True).repeat(4, 1),
        ),
        (
            "for (int n = 1; n < 4; ++n) { s[l] = n * x[i]; sub_group_barrier(CLK_LOCAL_MEM_FENCE);"
            " if (lane == 0) continue; y[i] += s[l - lane]; }",
            lambda x: x[:, :1] * [0, 6, 6, 6],
        ),
        ("y[i] = x[i]; y[i] += y[i ^ 2];", lambda x: x + x[:, [2, 3, 0, 1]]),
    ],
)
def test_lanes_in_lock_step_give_what_a_gpu_does(run, body, right):
    expected, body = right(np.arange(16).reshape(4, 4)).ravel().tolist(), f"local int s[8]; {body}"
    outcome = run(body, lock_step=True)
    assert outcome.y.tolist() == expected != run(body).y.tolist()
    assert {report.cause for report in outcome.reports} == {Cause.race_in_lock_step}
