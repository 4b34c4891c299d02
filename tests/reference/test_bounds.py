"""The error bounds admit what a correct kernel computes, and not what a faulty one does.

The kernels are simulated in NumPy's own narrow types, one rounding at a time.
"""

from functools import reduce

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pitchspec.reference import activate
from pitchspec.reference.elements import element_type
from pitchspec.reference.ops.bounds import Arithmetic, Expected, activated, finite_size, sum_radius
from pitchspec.reference.ops.tracing import expected_of, expected_of_each

F32 = Arithmetic()
ROWS = 300


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def within(computed, expected):
    results = (expected.value, *expected.alternatives)
    same = np.any([(computed == result) | np.isnan(computed) & np.isnan(result) for result in results], axis=0)
    with np.errstate(invalid="ignore"):
        return same | (abs(computed - expected.value) <= expected.radius) | np.isinf(expected.radius)


def flushed(x):
    return np.where(abs(x) < np.finfo(x.dtype).smallest_normal, 0, x)


def dot_bound(x, w, arithmetic):
    sizes = [finite_size(x), finite_size(w)]
    radius = sum_radius((sizes[0] * sizes[1]).sum(1), x.shape[1], sizes, arithmetic)
    return Expected((x.astype(float) * w).sum(1), radius)


def dots(x, w, arithmetic):
    """Each row's dot product, in every manner that a kernel might choose."""
    narrow, after = element_type(arithmetic.accumulator).stored, flushed if arithmetic.flushes else np.asarray
    x, w = after(x.astype(narrow)), after(w.astype(narrow))
    products = after(x * w)

    def chain(terms):
        return reduce(lambda a, b: after(a + b), terms)

    def tree(terms):
        return terms[0] if len(terms) == 1 else chain([tree(terms[: len(terms) // 2]), tree(terms[len(terms) // 2 :])])

    yield chain(products.T)
    yield chain(products.T[::-1])
    yield chain(np.random.default_rng(1).permutation(products.T))
    yield chain(np.sort(products).T)
    yield chain(np.take_along_axis(products, np.argsort(-abs(products)), 1).T)
    yield tree(products.T)
    yield chain([chain(products.T[lane::8]) for lane in range(min(8, x.shape[1]))])
    # A fused multiply-add rounds once: these products are exact in float64.
    yield reduce(lambda total, exact: after((total + exact).astype(narrow)), (x.astype(float) * w).T, 0)


def operands(kind, terms, dtype, limits):
    x, w = normal(ROWS, terms, dtype=float), normal(ROWS, terms, seed=1, dtype=float)
    least = float(limits.smallest_normal)
    x, w = {
        "reals": (x, w),
        "positive": (abs(x), abs(w)),
        "wide": (x * 2 ** (2 * w), w),
        "products underflow": (x * least**0.5, w * least**0.5 / 8),
        "subnormal times large": (x * least / 4, w * 1000),
        # Every addition to the leading 1 is a tie, which rounds the same way: the worst case.
        "ties": (np.where(np.arange(terms), float(limits.eps) / 2, 1) * np.ones_like(x), np.ones_like(w)),
    }[kind]
    return x.astype(dtype), w.astype(dtype)


@pytest.mark.rule("bound.model", "bound.sum", "bound.underflow")
@pytest.mark.parametrize("kind", ["reals", "positive", "wide", "products underflow", "subnormal times large", "ties"])
@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize(("stored", "accumulator"), [("f32", "f32"), ("f16", "f16"), ("f32", "f16"), ("f64", "f64")])
def test_a_sum_in_any_order_is_within_the_bound(stored, accumulator, flushes, kind):
    arithmetic = Arithmetic(accumulator, flushes)
    for terms in (1, 2, 9, 200):
        x, w = operands(kind, terms, element_type(stored).stored, np.finfo(element_type(accumulator).stored))
        expected = dot_bound(x, w, arithmetic)
        assert np.isfinite(expected.radius).mean() > 0.9
        assert all(within(computed, expected).all() for computed in dots(x, w, arithmetic))


@pytest.mark.rule("bound.sum")
def test_the_worst_case_nearly_reaches_the_bound():
    x, w = operands("ties", 200, np.float32, np.finfo(np.float32))
    expected = dot_bound(x, w, F32)
    assert (abs(next(dots(x, w, F32)) - expected.value) > 0.95 * expected.radius).all()


@pytest.mark.rule("bound.sum")
@pytest.mark.parametrize("terms", [2, 9, 200])
def test_a_dropped_term_and_a_half_precision_sum_are_not(terms):
    x, w = normal(ROWS, terms), normal(ROWS, terms, seed=1)
    expected = dot_bound(x, w, F32)
    assert within((x * w)[:, 1:].sum(1), expected).mean() < 0.05
    assert all(within(computed, expected).mean() < 0.4 for computed in dots(x, w, Arithmetic("f16")))


@pytest.mark.rule("bound.underflow")
def test_flushing_is_a_fault_unless_the_device_may_flush():
    x, w = operands("subnormal times large", 9, np.float32, np.finfo(np.float32))
    assert not within(next(dots(x, w, Arithmetic(flushes=True))), dot_bound(x, w, F32)).any()


@pytest.mark.rule("bound.exact")
@pytest.mark.parametrize(("accumulator", "limit"), [("f32", 2**24), ("f16", 2**11)])
def test_whole_numbers_are_exact_for_as_long_as_they_fit(accumulator, limit):
    x, arithmetic = np.array([[limit - 1.0, 1], [limit, 1]]), Arithmetic(accumulator)
    expected = dot_bound(x, np.ones_like(x), arithmetic)
    assert (expected.radius == 0).tolist() == [True, False]
    assert (next(dots(x, np.ones_like(x), arithmetic)) == expected.value).tolist() == [True, False]
    assert dot_bound(x, np.ones_like(x), Arithmetic(accumulator, tolerance=2)).radius.all()


@pytest.mark.rule("bound.overflow")
def test_a_sum_that_overflows_in_some_orders_is_not_judged():
    x = np.array([[3e38, 3e38, -3e38], [3e30, 3e30, -3e30]], np.float32)
    with np.errstate(over="ignore"):
        assert {bool(np.isinf(computed[0])) for computed in dots(x, np.ones_like(x), F32)} == {True, False}
    assert np.isinf(dot_bound(x, np.ones_like(x), F32).radius).tolist() == [True, False]


SPELLINGS = {
    "relu": lambda v, m, n: np.fmax(v, 0),
    "relu_negative_slope": lambda v, m, n: np.fmax(v, 0) + m * np.fmin(v, 0),
    "clamp": lambda v, m, n: np.fmax(m, np.fmin(n, v)),
    "linear": lambda v, m, n: m * v + n,
    "square": lambda v, m, n: v * v,
    "logistic": lambda v, m, n: 1 / (1 + np.exp(-v)),
    "hyperbolic_tan": lambda v, m, n: np.tanh(v),
    "elu": lambda v, m, n: np.fmax(v, 0) + m * (np.exp(np.fmin(v, 0)) - 1),
    "softrelu": lambda v, m, n: np.log(1 + np.exp(v)),
    **{name: lambda v, m, n, name=name: getattr(np, name)(v) for name in ("sqrt", "sin", "cos", "asin", "log", "cosh")},
}


@pytest.mark.rule("bound.activation")
@pytest.mark.parametrize("accumulator", ["f32", "f16"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_bound_is_carried_through_an_activation(name, accumulator):
    x, w, arithmetic = normal(3000, 5) / 2, normal(3000, 5, seed=1), Arithmetic(accumulator)
    expected = activated(dot_bound(x, w, arithmetic), name, -0.375, 1.5, arithmetic)
    with np.errstate(all="ignore"):
        for sums in dots(x, w, arithmetic):
            assert within(SPELLINGS[name](sums, -0.375, 1.5), expected).all()
    assert within(activate((x * w)[:, 1:].sum(1), name, -0.375, 1.5), expected).mean() < 0.6


@pytest.mark.rule("bound.nan")
@pytest.mark.parametrize(("policy", "dropped_passes"), [("any", True), ("propagate", False)])
def test_an_activation_owes_a_nan_only_if_the_policy_says_so(policy, dropped_passes):
    expected = activated(Expected(np.array([np.nan]), np.zeros(1)), "relu", 0, 0, Arithmetic(nan_policy=policy))
    assert within(np.array([np.nan]), expected).all() and within(np.zeros(1), expected).all() == dropped_passes


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def softmax_kernel(x):
    e = np.exp2((x - x.max(axis=1, keepdims=True)) * np.float32(np.log2(np.e)))
    return e * (1 / np.cumsum(e, axis=1)[:, -1:])


def windows(x, filler):
    return sliding_window_view(np.pad(x, ((0, 0), (1, 1)), constant_values=filler), 3, axis=1)[:, ::2]


def mean_kernel(x):
    return np.cumsum(x, axis=-1)[..., -1:] * np.float32(1 / x.shape[-1])


def layer_norm(x):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


def layer_norm_kernel(x):
    return (x - mean_kernel(x)) * (1 / np.sqrt(mean_kernel(x * x) - mean_kernel(x) ** 2 + 1e-5))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


def smoothed(x):
    """Writes into a plain array, which tracing cannot follow."""
    out = np.zeros(x.shape)
    for column in range(x.shape[1]):
        out[:, column] = np.logaddexp(x[:, column], x[:, column - 1])
    return out


def unit_length(x):
    return x / np.sqrt((x * x).sum(axis=1, keepdims=True))


def deviation_kernel(x):
    return np.sqrt(((x - mean_kernel(x)) ** 2).sum(axis=1) / np.float32(x.shape[1] - 1))


FUNCTIONS = {
    "softmax": (softmax, softmax_kernel),
    "matmul": (lambda x: x[:9] @ x[9:].T, lambda x: np.cumsum(x[:9, None] * x[9:], axis=2)[..., -1]),
    "einsum": (lambda x: np.einsum("ik,ik->i", x[1:], x[:-1]), lambda x: np.cumsum(x[1:] * x[:-1], axis=1)[:, -1]),
    "mean pooling": (lambda x: windows(x, 0).mean(axis=2), lambda x: mean_kernel(windows(x, 0))[..., 0]),
    "cumsum": (lambda x: x.cumsum(axis=1), lambda x: x @ np.triu(np.ones((x.shape[1],) * 2, x.dtype))),
    "layer norm": (layer_norm, layer_norm_kernel),
    "gelu": (gelu, gelu),
    "unit length": (unit_length, unit_length),
    "norm": (lambda x: x / np.linalg.norm(x, axis=1, keepdims=True), unit_length),
    "untraceable": (smoothed, lambda x: np.log(np.exp(x) + np.exp(np.roll(x, 1, axis=1)))),
}


@pytest.mark.rule("bound.traced", "bound.estimate")
@pytest.mark.parametrize("columns", [3, 100])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_traced_bound_tells_single_from_half_precision(name, columns):
    (function, kernel), x = FUNCTIONS[name], normal(ROWS, columns) * 2
    expected = expected_of(function, {"x": x}, F32)
    assert np.array_equal(expected.value, function(x.astype(float)))
    assert np.isfinite(expected.radius).all()
    assert within(kernel(x), expected).all()
    assert within(kernel(x.astype(np.float16).astype(np.float32)), expected).mean() < 0.9
    assert within(kernel(np.where(np.arange(columns) == 1, 0, x)), expected).mean() < 0.995


@pytest.mark.rule("bound.traced", "bound.underflow", "bound.overflow")
@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("scale", [1e-42, 1e-38, 1e-22, 1e-19, 30, 1e19, 1e37])
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "untraceable"])
def test_steps_that_underflow_or_overflow_raise_no_false_alarm(name, scale, flushes):
    (function, kernel), x = FUNCTIONS[name], (normal(40, 7, dtype=float) * scale).astype(np.float32)
    with np.errstate(all="ignore"):
        computed = flushed(kernel(flushed(x))) if flushes else kernel(x)
    assert within(computed, expected_of(function, {"x": x}, Arithmetic(flushes=flushes))).all()


@pytest.mark.rule("bound.traced")
@pytest.mark.parametrize("scale", [1e-22, 1, 1e19])
@pytest.mark.parametrize("columns", [3, 100])
def test_a_sample_deviation_is_told_from_the_population_s(columns, scale):
    x = normal(ROWS, columns) * np.float32(scale)
    expected = expected_of(lambda x: x.std(axis=1, ddof=1), {"x": x}, F32)
    with np.errstate(all="ignore"):
        assert within(deviation_kernel(x), expected).all()
    assert scale != 1 or not within(x.std(axis=1), expected).any()


@pytest.mark.rule("bound.traced")
@pytest.mark.parametrize("finish", [np.positive, np.sqrt], ids=["variance", "deviation"])
def test_a_slope_of_zero_or_infinity_does_not_hide_an_error(finish):
    def spread(x):
        return finish(((x - x.mean(axis=1, keepdims=True)) ** 2).sum(axis=1))

    x = np.repeat(normal(ROWS, 1), 7, axis=1)
    computed, expected = finish(((x - mean_kernel(x)) ** 2).sum(axis=1)), expected_of(spread, {"x": x}, F32)
    assert computed.any() and not expected.value.any()
    assert within(computed, expected).all() and not within(computed + 0.1, expected).any()


@pytest.mark.rule("bound.choice")
@pytest.mark.parametrize(
    "choose",
    [lambda s: np.where(s > 0, s, 0), lambda s: np.where(s > 0, 1, -1), lambda s: 3 * ((s > 0) & (s < 99))],
    ids=["relu", "sign", "mask"],
)
def test_a_comparison_that_rounding_can_turn_may_go_either_way(choose):
    # The first row sums to just under 0, but to 0.5 in float32 from the left.
    x = np.array([[2**25, -0.75, -(2**25), 0.5], [1, 2, 3, 4], [-1, -2, -3, -4]], np.float32)
    expected = expected_of(lambda x: choose(x.sum(axis=1)), {"x": x}, F32)
    computed = choose(np.cumsum(x, axis=1)[:, -1])
    assert computed[0] != expected.value[0]
    assert within(computed, expected).all()
    assert not within(computed[[0, 2, 1]], expected)[1:].any()


@pytest.mark.rule("bound.choice")
def test_max_pooling_is_exact():
    x = normal(20, 9)
    expected = expected_of(lambda x: windows(x, -np.inf).max(axis=2), {"x": x}, F32)
    assert not expected.radius.any()
    assert np.array_equal(expected.value, windows(x, -np.inf).max(axis=2))


@pytest.mark.rule("bound.copy")
def test_a_function_that_only_moves_values_keeps_their_bits():
    bits = np.array([[0x7FA00001, 0x80000000], [1, 0x3F800000]], np.uint32)  # a signalling NaN, −0, a subnormal, 1
    expected = expected_of(lambda x: x.T[::-1], {"x": bits.view(np.float32)}, Arithmetic(flushes=True))
    assert expected.radius is None
    assert np.array_equal(expected.value.astype(np.float32).view(np.uint32), bits.T[::-1])
    assert expected_of(lambda x: np.pad(x, 1, "mean"), {"x": normal(7)}, F32).radius is not None


@pytest.mark.rule("bound.estimate")
def test_integers_are_exact_and_a_scalar_is_an_array_too():
    expected = expected_of(lambda x: x * x, {"x": np.array([-128, 127], np.int8)}, F32)
    assert expected.value.tolist() == [16384, 16129] and not expected.radius.any()
    for function in (np.exp, np.arctan):
        expected = expected_of(lambda x, function=function: function(x), {"x": np.array(0.5, np.float32)}, F32)
        assert within(function(np.float32(0.5)), expected) and expected.radius < 1e-4


@pytest.mark.rule("bound.estimate")
def test_an_estimate_allows_for_squares_that_overflow_or_underflow():
    x = np.array([[3, 4], [3e20, 4], [3e-30, 4e-30]], np.float32)
    expected = expected_of(lambda x: x / abs(x[:, :1] + 1j * x[:, 1:]), {"x": x}, F32)
    assert expected.estimated
    with np.errstate(all="ignore"):
        assert within(unit_length(x), expected).all()
    assert (expected.radius[0] < 1e-4).all()


def test_an_integer_result_is_exact_unless_a_nan_decides_it():
    x = np.array([[1, 3, 2], [1, np.nan, 2]], np.float32)
    value, radius, *_ = expected_of(lambda x: x.argmax(axis=1), {"x": x}, Arithmetic())
    assert (value[0], *radius) == (1, 0, np.inf)


def test_a_long_sum_of_whole_numbers_is_exact_but_its_mean_is_not():
    x = (np.arange(70_000, dtype=np.float32) % 17 - 8)[None]
    assert expected_of(lambda x: (2 * x).sum(axis=1), {"x": x}, Arithmetic()).radius == 0
    assert expected_of(lambda x: x.mean(axis=1), {"x": x}, Arithmetic()).radius > 0
    assert expected_of(lambda x: x.sum(axis=1), {"x": x * 2**10}, Arithmetic()).radius > 0


def test_each_of_several_results_has_a_bound_of_its_own():
    x = normal(4, 9)
    copy, total, place = expected_of_each(lambda x: (x.T, x.sum(axis=1), x.argmax(axis=1)), {"x": x}, F32)
    assert copy.radius is None and np.array_equal(copy.value, x.T)
    assert within(x.sum(axis=1), total).all() and not within(x[:, 1:].sum(axis=1), total).any()
    assert np.array_equal(place.value, x.argmax(axis=1)) and not place.radius.any()


@pytest.mark.rule("bound.relaxed")
@pytest.mark.parametrize(("name", "error"), [("cos", 2.0**-12), ("log", 2.0**-22)])
def test_an_activation_may_be_rough_under_fast_math(name, error):
    exact = Expected(np.linspace(0.99, 1.01, 50), np.zeros(50))
    strict, relaxed = (activated(exact, name, 0, 0, Arithmetic(relaxed=each)) for each in (False, True))
    assert within(strict.value + error, relaxed).all() and not within(strict.value + error, strict).any()
    assert not within(strict.value + 4 * error, relaxed).any()
