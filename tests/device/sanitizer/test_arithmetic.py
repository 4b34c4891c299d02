import numpy as np
import pytest

from pitchspec.device.launch import Buffer, Call, Launch, Program

RANDOM = np.random.default_rng(0)
REALS = np.concatenate(
    [RANDOM.normal(0, 3, 244), [0, -0.0, 1, -1, 0.5, 2.5, 1e20, 1e-20, 255.5, np.inf, -np.inf, np.nan]]
)
OF_REALS = """acosh(a) asinpi(a) atan2(a,b) cbrt(a) cospi(a) erfc(a) exp10(a) log1p(a) pow(a,b) pown(a,n%5) rsqrt(a)
    tanh(a) fmax(a,b.x) fmod(a,b) ldexp(a,n.x%9) mix(a,b,0.25f) nextafter(a,b) rint(a) sign(a) step(a.y,b) a/b
    fma(a,b,a) fract(a,&t) (modf(a,&t),t) (sincos(fmin(a,99),&t),t) (frexp(a,&k),convert_float4(k)) native_exp(a)
    select(a,b,n) convert_float4(isnan(a)+isless(a,b)) (float4)(isinf(a.x),any(n),all(n),0) shuffle2(a,b,as_uint4(n))
    convert_float4_rtp(n) convert_float4_rtz(as_uint4(n)) convert_float4(convert_uchar4_sat_rte(fmin(a,300)))
    bitselect(a,b,(float4)(-0.0f))"""
GEOMETRIC = "cross(a,b) normalize(a) (float4)(dot(a,b),length(a.xyz),distance(a.xy,b.xy),0)"
OF_INTEGERS = """abs(n) abs_diff(n,m) add_sat(n,m) clz(n) rhadd(n,m) mul_hi(n,m) rotate(n,m) popcount(n) clamp(n,-9,9)
    n/(m|1) mad24(n>>20,m>>20,n) convert_short4_sat(n) convert_uint4_sat(n) convert_int4_sat(as_uint4(n))
    min(as_uint4(n),as_uint4(m)) upsample(convert_short4(n),convert_ushort4(m))
    sub_sat(convert_char4(n),convert_char4(m)) max(convert_uchar4(n),(uchar)99)
    convert_char4(n)%(convert_char4(m)|(char)2)"""


def on_both(sanitizer, backends, reals, expressions, result):
    integers = RANDOM.integers(-(2**31), 2**31, 256).astype(np.int32)
    lines = "".join(f"y[{n} * 64 + i] = convert_{result}4({each});\n" for n, each in enumerate(expressions))
    text = f"""kernel void k(global float4* x, global int4* w, global {result}4* y) {{
        int i = get_global_id(0); float4 a = x[i], b = x[63 - i], t; int4 n = w[i], m = w[63 - i], k; {lines} }}"""
    y = np.zeros(256 * len(expressions), np.float32 if result == "float" else np.int64)
    buffers = [Buffer(reals.astype(np.float32)), Buffer(integers), Buffer(y)]
    launch = Launch(buffers, [Call(Program(text), "k", [0, 1, 2], (64,), None)])
    ours, theirs = (each.launch(launch, 20).buffers[2].reshape(-1, 256) for each in (sanitizer, backends.main))
    return zip(expressions, ours, theirs, strict=True)


def test_functions_of_reals_agree_with_the_device(sanitizer, backends):
    for expression, ours, theirs in on_both(sanitizer, backends, REALS, OF_REALS.split(), "float"):
        np.testing.assert_allclose(ours, theirs, rtol=0 if "convert" in expression else 2e-6, err_msg=expression)
    for expression, ours, theirs in on_both(sanitizer, backends, RANDOM.normal(size=256), GEOMETRIC.split(), "float"):
        np.testing.assert_allclose(ours, theirs, atol=2e-6, err_msg=expression)


def test_functions_of_integers_agree_with_the_device(sanitizer, backends):
    for expression, ours, theirs in on_both(sanitizer, backends, REALS, OF_INTEGERS.split(), "long"):
        np.testing.assert_array_equal(ours, theirs, err_msg=expression)


def test_half_agrees_with_numpy(run):
    x = RANDOM.normal(0, 1, 1024) * 10.0 ** RANDOM.integers(-8, 6, 1024)
    body = """half a = x[i], b = x[1023 - i];
        vstore8((half8)(a, a * b, a / b, a - b, sqrt(a), nextafter(a, b), convert_half_rtp(x[i]), 0), i, y);
        vstore_half_rtn(x[i], 8 * i + 7, y);"""
    found = run(body, x=x, y=np.zeros(8192, np.float16), types=("double", "half"), size=1024).y.reshape(-1, 8).T
    with np.errstate(all="ignore"):
        a, b, infinity = x.astype(np.float16), x[::-1].astype(np.float16), np.float16(np.inf)
        up, down = np.where(a < x, np.nextafter(a, infinity), a), np.where(a > x, np.nextafter(a, -infinity), a)
        np.testing.assert_array_equal(found, [a, a * b, a / b, a - b, np.sqrt(a), np.nextafter(a, b), up, down])


def test_integer_dot_products(run):
    body = (
        "y[i] = dot((uchar4)(200, 1, 2, 3), (char4)(-1, 2, 3, i)) + dot_acc_sat_4x8packed_ss_int(0xFF02u, 0x0304u, i);"
    )
    assert run(body).y.tolist() == [-192 + 3 * i + 5 + i for i in range(16)]


def with_seed(run, body, x, seed, **settings):
    x = np.asarray(x, np.float32)
    return run(body, x=x, y=np.zeros_like(x), types=("float", "float"), size=len(x), inexact_seed=seed, **settings).y


@pytest.mark.parametrize(
    ("expression", "exact", "ulps"),
    [
        ("3 / x[i]", lambda x: 3 / x, 2.5),
        ("sqrt(x[i])", np.sqrt, 3),
        ("exp(x[i])", np.exp, 3),
        ("pow(x[i], 3)", lambda x: x**3, 16),
    ],
)
def test_a_seed_makes_a_function_err_within_its_bound(run, expression, exact, ulps):
    x = np.tile(RANDOM.uniform(0.1, 9, 512).astype(np.float32), 2)
    right = exact(x.astype(np.float64))
    plain, first, again, second = (with_seed(run, f"y[i] = {expression};", x, seed) for seed in (None, 1, 1, 2))
    unit = 2.0 ** (np.floor(np.log2(right)) - 23)
    assert np.max(abs(plain - right) / unit) <= 1
    assert ulps - 1 < np.max(abs(first - right) / unit) <= ulps
    assert first.tolist() == again.tolist() != second.tolist()
    assert first[:512].tolist() == first[512:].tolist()


def test_prescribed_values_and_native_functions_stay_exact(run):
    body = """float z = x[0], v = x[i]; y[i] = exp(z) + log(z + 1) + pow(v, z) + pow(z + 1, v)
        + z / 3 + native_divide(v, 1);"""
    for seed in range(5):
        assert with_seed(run, body, np.arange(16), seed).tolist() == list(range(3, 19))


def test_the_option_for_correct_rounding_is_kept(run):
    x, options = np.arange(1, 65, dtype=np.float32), ("-cl-fp32-correctly-rounded-divide-sqrt",)
    np.testing.assert_array_equal(with_seed(run, "y[i] = sqrt(x[i]) / 3;", x, 1, options=options), np.sqrt(x) / 3)


def test_mad_is_fused_or_not_by_the_seed(run):
    found = {with_seed(run, "y[i] = mad(x[i], x[i], -1 - 0x1p-11f);", [1 + 2**-12] * 8, seed)[0] for seed in range(4)}
    assert found == {0, 2**-24}


@pytest.mark.parametrize("kind", ["half", "half8"])
def test_a_fused_sum_of_halves_is_rounded_once(run, kind):
    random, count = np.random.default_rng(0), 2**13
    a, b = (random.integers(1, 64, count) * random.choice([-1, 1], count) for _ in range(2))
    a = a * random.choice([1, 9, 31], count)  # Many products lie on a tie, which the least addend decides.
    c = random.choice([-1, 1], count) * 2.0 ** random.integers(-24, 8, count)
    c[:3] = np.inf, -np.inf, np.nan
    x = np.array([a, b, c], np.float16)
    size = count // int(kind[4:] or 1)
    body, top = f"y[i] = fma(x[i], x[i + {size}], x[i + {2 * size}]);", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"
    outcome = run(body, x=x.ravel(), y=np.zeros(count, np.float16), types=(kind, kind), size=size, top=top)
    exact = x[0].astype(np.float64) * x[1] + x[2]
    with np.errstate(over="ignore"):
        once, twice = exact.astype(np.float16), exact.astype(np.float32).astype(np.float16)
    assert (once != twice).sum() > 20
    np.testing.assert_array_equal(outcome.y, once)


@pytest.mark.parametrize("operands", ["u, 2, 3", "2, u, 3", "2, 3, u", "u, 1000, 0.001f"])
def test_a_fused_sum_of_halves_is_as_undefined_as_any_operand(planted, operands):
    first, second, third = (f"(half)({each})" for each in operands.split(", "))
    body = f"half u; if (!fault) u = 1; y[i] = fma({first}, {second}, {third});"
    (report,) = planted(body, top="#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
    assert report.kind == "uninitialised_value"
