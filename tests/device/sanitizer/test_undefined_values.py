import numpy as np
import pytest

from pitchspec.device.causes import Cause, Use
from pitchspec.device.launch import Buffer, Call, Launch, Program

UNSET, OVERFLOW = Cause.uninitialised, Cause.signed_overflow


@pytest.mark.parametrize(
    ("body", "cause", "use"),
    [
        ("int v; if (!fault) v = 1; y[i] = v;", UNSET, Use.result),
        ("int v; if (!fault) v = 1; if (v) y[i] = 1;", UNSET, Use.branch),
        ("int v; if (!fault) v = 1; y[i] = x[v];", UNSET, Use.address),
        ("int a[2]; a[0] = 1; y[i] = a[fault];", UNSET, Use.result),
        ("for (int n = 0; n < 2; ++n) { int v; if (!n || !fault) v = 1; y[i] = v; }", UNSET, Use.result),
        ("local float a[9]; a[l] = 1; y[i] = 0 * a[fault ? 8 : l];", UNSET, Use.result),
        ("local int a[8]; if (i < 8 || !fault) a[l] = 1; y[i] = a[l];", UNSET, Use.result),
        ("float4 v; v.x = i; v = exp(v) / 2; y[i] = fault ? v.y : v.x;", UNSET, Use.result),
        ("int v; y[i] = select(1, v, fault);", UNSET, Use.result),
        ("uint v; v = v & ~0xFF | 1; y[i] = v & (fault ? 0x100 : 0xFF);", UNSET, Use.result),
        ("struct { int a, b; } s, t; s.a = 1; t = s; y[i] = fault ? t.b : t.a;", UNSET, Use.result),
        ("int v; y[i] = v; if (!fault) y[i] = 1;", UNSET, Use.result),
        ("int v; if (!lane) v = 1; y[i] = sub_group_broadcast(v, fault);", UNSET, Use.result),
        ("int v; if (lane || !fault) v = 1; y[i] = sub_group_reduce_add(v);", UNSET, Use.result),
        ("int v; int q = 5 / v; if (fault) y[i] = q;", UNSET, Use.result),
        ("int v = INT_MAX - 14 + i; if (fault) y[i] = v;", OVERFLOW, Use.result),
        ("y[i] = x[(65536 * fault) * 65536];", OVERFLOW, Use.address),
        ("long v = LONG_MIN + 1 - fault; y[i] = -v > 0;", OVERFLOW, Use.result),
        ("y[i] = (INT_MIN + 1 - fault) / (x[0] - 1);", OVERFLOW, Use.result),
        ("int q = 7 % i; if (i || fault) y[i] = q;", Cause.division_by_zero, Use.result),
        ("int2 q = (int2)(7) / (int2)(1, i); y[i] = fault ? q.y : q.x;", Cause.division_by_zero, Use.result),
        ("y[i] = fault ? i + 1 / 0 : 2;", Cause.undefined_constant, Use.result),
        ("y[i] = fault && i ? (int)1e20f : x[i];", Cause.undefined_constant, Use.result),
        ("y[i] = mad24(-(1 << 23) - fault, 2, i);", Cause.beyond_24_bits, Use.result),
        ("y[i] = (uchar)(255.5f + fault);", Cause.conversion_overflow, Use.result),
        (
            "float2 v = 0x1p31f; y[i] = (fault ? convert_int2(v) : convert_int2_sat(v)).y;",
            Cause.conversion_overflow,
            Use.result,
        ),
    ],
)
def test_an_undefined_value_counts_only_where_it_is_used(planted, body, cause, use):
    assert [(report.cause, report.use) for report in planted(body)] == [(cause, use)]


def test_unsigned_arithmetic_and_long_shifts_are_defined(run):
    outcome = run("y[i] = (UINT_MAX + (uint)i + 1) + (1 << (32 + i));")
    assert (outcome.reports, outcome.y.tolist()) == ([], [i + 2**i for i in range(16)])


def test_an_undefined_result_names_its_store_its_origin_and_its_bytes(planted):
    (report,) = planted("int total;\nif (!fault || i % 8 != 3) total = 0;\ny[i] = total + 1;")
    assert (report.name, report.places, report.work_items) == ("total", (("k.cl", 3), ("k.cl", 1)), ((3,),))
    assert (report.buffer, set((report.offsets // 4).tolist())) == (1, {3, 11})


def test_an_undefined_value_is_followed_from_one_program_to_the_next(sanitizer):
    first = Program('#line 7 "first.cl"\nkernel void k(global int* a) { int unset; *a = unset; }')
    second = Program('#line 3 "second.cl"\nkernel void k(global int* a) { a[*a] = 0; }')
    calls = [Call(program, "k", [0], (1,), None) for program in (first, second)]
    (report,) = sanitizer.launch(Launch([Buffer(np.zeros(2, np.int32))], calls), 20).reports
    assert (report.call, report.name, report.places) == (1, "unset", (("second.cl", 3), ("first.cl", 7)))
