"""Half arithmetic, against NumPy. On a device that has half, these hold the expected values against its own."""

import numpy as np
import pytest

from launching import launched
from pitchspec.device.emulate import half
from pitchspec.device.emulate.emulation import emulation_of
from pitchspec.device.errors import BuildError, Unsupported
from pitchspec.device.launch import Buffer, Call, Launch, Program
from pitchspec.device.source.code import Code
from pitchspec.device.worker.backend import Worker

H, F = np.float16, np.float32
_RANDOM = np.random.default_rng(0)
_EDGES = np.array([0, -0.0, 1, -1, 2048, 65504, -65504, 2**-24, -(2**-24), 2**-14, np.inf, -np.inf, np.nan, 0.5], H)
A, B, C = (
    np.concatenate(
        [np.roll(_EDGES, turn), _RANDOM.integers(0, 2**16, 26, np.uint16).view(H), _RANDOM.normal(0, 3, 56)]
    ).astype(H)
    for turn in (0, 1, 5)
)
# The exact sum lies just past a tie, and a float would round it onto the tie.
A[-1], B[-1], C[-1] = 3, 683, -(2**-24)


def directed(x, direction):
    nearest = x.astype(H)
    wrong = {"z": abs(nearest.astype(float)) > abs(x), "p": nearest < x, "n": nearest > x}[direction]
    return np.where(wrong, np.nextafter(nearest, H({"z": 0, "p": np.inf, "n": -np.inf}[direction])), nearest)


# `a`, `b` and `c` are halves or vectors of them, and `#` stands for their width.
EXACT = {
    "a + b": lambda a, b, c: a + b,
    "(a + b) - a": lambda a, b, c: (a + b) - a,
    "a * b / c": lambda a, b, c: a * b / c,
    "-a * 0.1h": lambda a, b, c: -a * H(0.1),
    "(c += a, c *= b)": lambda a, b, c: (c + a) * b,
    "a < b ? a : c": lambda a, b, c: np.where(a < b, a, c),
    "select(a, b, convert_short#(isnan(a) || isless(b, c)))": lambda a, b, c: np.where(np.isnan(a) | (b < c), b, a),
    "convert_half#(isnormal(a) & (short)1)": lambda a, b, c: np.isfinite(a) & (abs(a) >= 2**-14),
    "convert_half#(signbit(copysign(a, (half#)(-2))) & (short)1)": lambda a, b, c: np.ones_like(a),
    "fma(a, b, c)": lambda a, b, c: a.astype(float) * b + c,
    "nextafter(a, b)": lambda a, b, c: np.where(a == b, b, np.nextafter(a, b)),
    "fmax(fabs(a), 0.5h)": lambda a, b, c: np.fmax(abs(a), H(0.5)),
    "floor(a) + rint(b)": lambda a, b, c: np.floor(a) + np.rint(b),
    "ldexp(a, (int#)(-3))": lambda a, b, c: np.ldexp(a.astype(float), -3),
    "ldexp(frexp(a, &k), k)": lambda a, b, c: a,
    "as_half#((ushort#)(as_ushort#(a) ^ (ushort)0x8000))": lambda a, b, c: -a,
    "convert_half#(convert_float#(a) * convert_float#(b))": lambda a, b, c: a.astype(F) * b,
    "convert_half#(convert_char#_sat_rte(fmax(a, -HALF_MAX)))": lambda a, b, c: (
        np.clip(np.rint(np.fmax(a, -200)), -128, 127) + H(0)
    ),
    "convert_half#_rtz(convert_float#(a) * convert_float#(b))": lambda a, b, c: directed(a.astype(F) * b, "z"),
    "convert_half#_rtp(convert_float#(a) * convert_float#(b))": lambda a, b, c: directed(a.astype(F) * b, "p"),
    "convert_half#_rtn(convert_int#(as_short#(a)) * 3)": lambda a, b, c: directed(a.view(np.int16) * 3.0, "n"),
    "(half#)(M_PI_H * HALF_EPSILON)": lambda a, b, c: np.full_like(a, H(np.pi) * H(2**-10)),
}
# OpenCL allows these two units in the last place.
CLOSE = {
    "exp(a)": lambda a, b, c: np.exp(a),
    "tanh(a)": lambda a, b, c: np.tanh(a),
    "sqrt(a)": lambda a, b, c: np.sqrt(a),
    "log2(a)": lambda a, b, c: np.log2(a),
    "hypot(a, b)": lambda a, b, c: np.hypot(a, b),
}
WIDTHS = ("", "3")


def _block(row, expression, n):
    load, store = (
        (f"vload{n}(i, %s)", f"vstore{n}(%s, i, out + {row * len(A)})")
        if n
        else ("%s[i]", f"out[{row * len(A)} + i] = %s")
    )
    operands = ", ".join(f"{name} = {load % name.upper()}" for name in "abc")
    return (
        f"if (i < {len(A) // int(n or 1)}) {{ int{n} k; half{n} {operands}; {store % expression.replace('#', n)}; }}\n"
    )


def results_of(worker):
    rows = [(expression, n) for expression in EXACT | CLOSE for n in WIDTHS]
    text = f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global const half* A, global const half* B, constant half* C, global half* out) {{
        const int i = get_global_id(0);
        {"".join(_block(row, *each) for row, each in enumerate(rows))}
    }}"""
    run = launched(worker, text, [A, B, C, np.zeros((len(rows), len(A)), H)], (len(A),))
    assert not run.reports
    return dict(zip(rows, run.arrays[3], strict=True))


@pytest.fixture(scope="module")
def results(worker):
    return results_of(worker)


@pytest.mark.parametrize("expression", EXACT)
def test_each_operation_is_rounded_to_half(results, expression):
    with np.errstate(all="ignore"):
        wanted = EXACT[expression](A, B, C).astype(H)
    for n in WIDTHS:
        found = results[expression, n]
        assert np.array_equal(found, wanted, equal_nan=True), n
        assert np.array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0])), n


@pytest.mark.parametrize("expression", CLOSE)
def test_functions_are_as_exact_as_opencl_asks(results, expression):
    with np.errstate(all="ignore"):
        wanted = CLOSE[expression](*(x.astype(float) for x in (A, B, C))).astype(H)
    for n in WIDTHS:
        np.testing.assert_allclose(results[expression, n], wanted, rtol=2**-9, atol=2**-23)


def test_structs_tables_and_geometry(worker):
    text = """typedef struct { half scale; char codes[2]; } block;
    constant half TABLE[2] = {0.25h, -3};
    static half2 halved(half2 half_) { return half_ / 2; }
    kernel void k(global block* in, global half4* out) {
        local half shared[1];
        shared[0] = in->scale * in->codes[1] + TABLE[in->codes[0]];
        const half4 v = (half4)(shared[0], halved((half2)(3, 5)), 1);
        out[0] = shuffle(v, (ushort4)(3, 2, 1, 0));
        out[1] = (half4)(dot(v, v.wzyx), length((half2)(3, 4)), clamp(v, 0.0h, 2.0h).x, mix(v.yy, v.zz, 0.5h).x);
    }"""
    block = np.array([H(1.5).view(np.uint16), 0x0401], np.uint16)
    assert launched(worker, text, [block, np.zeros(8, H)]).arrays[1].tolist() == [1, 2.5, 1.5, 3, 13.5, 5, 2, 2]


def test_a_work_group_fold_is_right_or_does_not_build(worker):
    text = "kernel void k(global half* x) { *x = work_group_reduce_min(*x) + 1; }"
    try:
        assert launched(worker, text, [np.ones(1, H)], options=("-cl-std=CL2.0",)).arrays[0] == 2
    except BuildError as error:
        assert "work_group_reduce_min" in str(error)


@pytest.mark.slow
def test_every_function_builds(native):
    names = {name for family in half._FAMILIES if family.macro != "FOLD" for name in family.names.split()}
    names |= {f"convert_{kind}4{mode}" for kind in ("half", "long", "float") for mode in ("", "_rte", "_rtn")}
    unused = " ".join(f"{name}()" for name in names)
    header = emulation_of(Code(f"half {unused}"), native.device, False, False).header
    program = Program(f"{header}\nkernel void k(global half* x) {{ *x += 1; }}")
    outcome = native.launch(Launch([Buffer(np.ones(1, H))], [Call(program, "k", [0], (1,), None)]), 60)
    assert outcome.buffers[0] == 2 and (native.device.half or "PITCHSPEC_QUOTIENT(16, remquo" in header)


def test_a_double_is_rounded_once_or_the_runtime_is_refused(worker):
    text = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\nkernel void k(global double* x, global half* y) { *y = *x; }"
    arrays = [np.array([2049 + 2**-30]), np.zeros(1, H)]
    if worker.device.origin == "wheel":
        with pytest.raises(Unsupported, match="pitchspec setup"):
            launched(worker, text, arrays)
    else:
        assert launched(worker, text, arrays).arrays[1] == 2050


@pytest.mark.slow
def test_a_width_may_be_pasted_from_a_constant(native):
    text = """kernel void k(global half* x) {
        CAT(vstore, N)(CAT(convert_half, N)(CAT(convert_float, N)(CAT(vload, N)(0, x)) * 2), 0, x); }"""
    assert launched(native, text, [np.ones(4, H)], given={"N": 2}).arrays[0].tolist() == [2, 2, 1, 1]


def test_the_sanitizer_finds_faults_among_halves(sanitizer):
    text = """kernel void k(global half* x) {
        half unset;
        x[0] = x[4] * 2.0h;
        x[1] = unset + 1;
        x[2] = get_global_id(0);
    }"""
    found = launched(sanitizer, text, [np.ones(4, H)], (2,), (1,)).reports
    assert {report.kind: report.places[0] for report in found}.items() >= {"invalid_read": ("k.cl", 3)}.items()
    assert {"data_race", "uninitialised_value"} <= {report.kind for report in found}


@pytest.mark.slow
def test_the_emulation_agrees_with_a_device_that_has_half(native, results):
    peer = next((device for device in native.devices() if device.half), None)
    if peer is None:
        pytest.skip("no device here has cl_khr_fp16")
    with Worker(":".join(map(str, peer.position))) as other:
        theirs = results_of(other)
    for expression in EXACT:
        for n in WIDTHS:
            assert np.array_equal(results[expression, n], theirs[expression, n], equal_nan=True), (expression, n)


@pytest.mark.slow
def test_images(worker):
    text = """kernel void k(read_only image2d_t in, write_only image2d_t out) {
        const int2 at = (int2)(get_global_id(0), 0);
        write_imageh(out, at, read_imageh(in, at) * 0.1h); }"""
    pixels = B[-16:]
    done = launched(worker, text, [pixels, np.zeros(16, H)], (4,), images={0: (4, 1, 4), 1: (4, 1, 4)})
    assert np.array_equal(done.arrays[1], pixels * H(0.1))
