import numpy as np
import pytest

from pitchspec.device.causes import Cause
from pitchspec.device.launch import Buffer, Call, Launch, Local, Program, SparseBuffer

TOP = """
constant int table[3] = {1, 2, 3};
typedef struct { int first, rest[2]; } three;
int at(int* p, int n) { return p[n]; }
int of(three t, int n) { t.first = 9; return t.rest[n]; }
"""


@pytest.mark.parametrize(
    ("body", "kind", "name", "offset"),
    [
        ("y[i] = x[i + fault];", "invalid_read", "x", 64),
        ("y[i - fault] = 1;", "invalid_write", "y", -4),
        ("y[i] = x[(long)fault << 40];", "invalid_read", "x", 2**42),
        ("int unused = x[16 * fault];", "invalid_read", "x", 64),
        ("y[i] = vload4(0, x + 12 + fault).x;", "invalid_read", "x", 52),
        ("y[i] = vload3(0, x + 13 + fault).x;", "invalid_read", "x", 56),
        ("y[i] = vload_half(31 + fault, (global half*)x);", "invalid_read", "x", 64),
        ("y[i] = table[2 + fault];", "invalid_read", "table", 12),
        ("local int a[8], b[8]; a[l + 8 * fault] = 1; b[l] = 2;", "invalid_write", "a", 32),
        ("int a[4]; if (fault) a[4] = 1;", "invalid_write", "a", 16),
        ("int a[2] = {0}, b[2] = {0}; y[i] = at(a, 1 + fault) + b[0];", "invalid_read", "a", 8),
        ("int one = 1; y[i] = (&one)[fault];", "invalid_read", "one", 4),
        ("three s = {1, {2, 3}}; y[i] = of(s, 1 + fault);", "invalid_read", "t", 12),
        ("three s = ((global three*)x)[4 + fault]; y[i] = s.first;", "invalid_read", "x", 60),
        ("atomic_inc(y + 15 + fault);", "invalid_write", "y", 64),
        ("global int* p = fault ? 0 : x; y[i] = *p;", "invalid_read", "", 0),
        ("int4 v = 1; y[i] = v[3 + fault];", "invalid_access", "", 0),
        ("local int a[2][8]; a[0][l + fault] = 1;", "invalid_access", "a", 32),
        ("y[i] = ((global three*)x)->rest[1 + fault];", "invalid_access", "x", 12),
        ("y[i] = ((global int4*)(x + fault))->x;", "misaligned", "x", 4),
    ],
)
def test_a_stray_access_is_named(planted, body, kind, name, offset):
    report = planted(body, top=TOP)[0]
    assert (report.kind, report.name, report.offset) == (kind, name, offset)
    assert report.buffer == {"x": 0, "y": 1}.get(name)


def test_a_report_has_the_line_and_the_work_item(planted):
    body = "const int row = get_global_id(1);\nint unused = x[row * 5 + i + 2 * fault];"
    (report,) = planted(body, size=(5, 3), local=(2, 2))
    assert (report.places, report.work_items, report.size) == ((("k.cl", 2),), ((4, 2),), 4)


def test_guard_bands_lie_outside_and_come_back_whole(run):
    guarded = Buffer(np.full(16 + 2048, 7, np.int32), guard=1024)
    outcome = run("y[i + 1] = i;", y=guarded)
    assert [(report.kind, report.offset) for report in outcome.reports] == [("invalid_write", 64)]
    assert outcome.y.tolist() == [7] * 1025 + list(range(15)) + [7] * 1024


def test_the_part_of_an_over_read_that_is_inside_is_right(run):
    assert run("y[i] = vload4(0, x + i).x;").y.tolist() == list(range(16))


def test_a_read_only_buffer_is_not_written(planted):
    (report,) = planted("if (fault) x[i] = 1;", x=Buffer(np.zeros(16, np.int32), read_only=True))
    assert (report.kind, report.cause) == ("invalid_write", Cause.read_only)


def test_a_local_argument_has_its_own_size(sanitizer):
    program = Program("kernel void k(local int* room) { room[get_local_id(0)] = 1; }")
    fits, short = (sanitizer.launch(Launch([], [Call(program, "k", [Local(n)], (4,), (4,))]), 20) for n in (16, 15))
    assert fits.reports == []
    assert [(report.kind, report.name) for report in short.reports] == [("invalid_write", "room")]


def test_a_sparse_buffer_shows_its_strays(run):
    sparse = SparseBuffer(np.zeros(2, np.int32), np.array([0, 2**31]), 2**31 + 1)
    outcome = run("y[1l << 31] = y[12345]; if (fault) y[1 << 30] = 1;", 1, y=sparse, size=1, local=1)
    assert (outcome.y.tolist(), outcome.strays, outcome.reports) == ([0, 0x5B5B5B5B], {1: 2**30}, [])
