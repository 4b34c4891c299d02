"""A function's bound is derived however it is spelled, holds for real narrow arithmetic, and is tight."""

import math
import threading
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pitchspec.reference.elements import element_type
from pitchspec.reference.ops.bounds import Arithmetic
from pitchspec.reference.ops.tracing import expected_of

F32 = Arithmetic()
ANY_ORDER = Arithmetic(operation_order="any")
AS_WRITTEN = Arithmetic(operation_order="as_written")
PROPAGATE = Arithmetic(nan_policy="propagate")
INF, NAN = np.inf, np.nan


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def bound(function, x, arithmetic=F32):
    return expected_of(lambda x: function(x), {"x": np.asarray(x)}, arithmetic)


def within(computed, expected):
    computed, radius = np.asarray(computed, float), 0 if expected.radius is None else expected.radius
    results = (expected.value, *expected.alternatives)
    same = np.any([(computed == result) | np.isnan(computed) & np.isnan(result) for result in results], axis=0)
    with np.errstate(invalid="ignore"):
        return same | (abs(computed - expected.value) <= radius) | np.isinf(radius)


def assigned(x):
    out = np.empty(x.shape, x.dtype)
    for column in range(x.shape[1]):
        out[:, column] = x[:, column]
    return out


def through_views(x):
    out = np.zeros_like(x)
    for row, source in zip(out.T, x.T, strict=True):
        row += source
    return out


def scattered(x):
    out = np.full(x.shape, 7, x.dtype)
    np.put_along_axis(out, np.argsort(x, 1), np.sort(x, 1), 1)
    return out


def masked(x):
    out = np.ones(x.shape, x.dtype)
    out[x > 0] = x[x > 0]
    np.copyto(out, x, where=x <= 0)
    return out


COPIES = {
    "flatten": lambda x: x.flatten().reshape(x.shape),
    "astype": lambda x: x.astype(np.float64).astype(np.float32),
    "asarray": lambda x: np.ascontiguousarray(np.asarray(x, np.float64)),
    "array of rows": lambda x: np.array([row for row in x]),  # noqa: C416
    "split": lambda x: np.hstack(np.split(x, 2, axis=1)),
    "array_split": lambda x: np.vstack(np.array_split(x, 3)),
    "column_stack": lambda x: np.column_stack([*x.T]),
    "block": lambda x: np.block([[x[:2, :1], x[:2, 1:]], [x[2:]]]),
    "append": lambda x: np.append(x[:1], x[1:], axis=0),
    "insert": lambda x: np.insert(np.delete(x, 1, 0), 1, x[1], 0),
    "pad": lambda x: np.pad(x, 1, constant_values=x[0, 0])[1:-1, 1:-1],
    "rot90": lambda x: np.fliplr(np.rot90(x)).mT[::-1, ::-1],
    "einsum": lambda x: np.einsum("ij->ji", x).T,
    "index": lambda x: x[np.ix_(np.arange(len(x)), np.arange(x.shape[1]))],
    "indices": lambda x: x[tuple(np.indices(x.shape))],
    "meshgrid": lambda x: np.meshgrid(x.ravel(), np.arange(2))[0][1].reshape(x.shape),
    "broadcast_arrays": lambda x: np.broadcast_arrays(np.atleast_3d(x), np.ones(2))[0][..., 1],
    "windows": lambda x: sliding_window_view(x, 1, axis=1).squeeze(-1),
    "as_strided": lambda x: np.lib.stride_tricks.as_strided(x, x.shape, x.strides),
    "assigned": assigned,
}
SAME_VALUES = COPIES | {"views": through_views, "scattered": scattered, "masked": masked}


@pytest.mark.rule("bound.traced")
@pytest.mark.parametrize("name", SAME_VALUES)
def test_the_bound_does_not_depend_on_spelling(name):
    x, spell = normal(6, 8), SAME_VALUES[name]
    plain = bound(lambda x: x / 3, x)
    for function in (lambda x: spell(x) / 3, lambda x: spell(x / 3)):
        expected = bound(function, x)
        assert not expected.estimated
        assert (expected.radius >= 0.99 * plain.radius).all() and (expected.radius < 1.4 * plain.radius).all()


@pytest.mark.rule("bound.copy")
@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_a_copy_however_it_is_spelled(name):
    x = normal(6, 8)
    expected = bound(COPIES[name], x)
    assert expected.radius is None and np.array_equal(expected.value, x)


def added_at(x):
    totals = np.zeros((3, x.shape[1]), x.dtype)
    np.add.at(totals, np.arange(len(x)) % 3, x)
    return totals


def in_place(x):
    x -= x.max(axis=1, keepdims=True)
    np.exp(x, out=x)
    x /= x.sum(axis=1)[:, None]
    x[x < 0.01] = 0
    return x


def recurrence(x):
    state = np.zeros(len(x), x.dtype)
    for column in x.T:
        state = 0.9 * state + np.tanh(column)
    return state


ERF = np.vectorize(math.erf, otypes=[float])
UNARY = "exp exp2 expm1 sin cos tan sinh cosh tanh arctan arcsinh cbrt square reciprocal negative sinc deg2rad"
ALONG_AXIS = "sum prod mean var std median ptp max cumsum cumprod sort diff nansum nanmean nanmax average"
FUNCTIONS = {
    **{name: lambda x, name=name: getattr(np, name)(x * 0.3) for name in UNARY.split()},
    **{
        name: lambda x, name=name: getattr(np, name)(abs(x) + 1.1)
        for name in ("log", "log2", "log10", "log1p", "sqrt", "arccosh")
    },
    **{name: lambda x, name=name: getattr(np, name)(x / 7) for name in ("arcsin", "arccos", "arctanh")},
    **{
        name: lambda x, name=name: getattr(np, name)(x[1:] * 1.1, x[:-1])
        for name in ("hypot", "arctan2", "logaddexp", "logaddexp2", "copysign", "fmax", "minimum", "fmod", "mod")
    },
    **{name: lambda x, name=name: getattr(np, name)(x * 1.1, axis=1) for name in ALONG_AXIS.split()},
    **{f"norm {p}": lambda x, p=p: np.linalg.norm(x * 1.1, p, axis=1) for p in (None, 1, 2, 3, INF)},
    "power": lambda x: abs(x[1:]) ** x[:-1] + 2.0 ** x[1:] + x[1:] ** 3,
    "erf": lambda x: ERF(x / 2) + np.frompyfunc(math.erfc, 1, 1)(x).astype(float),
    "weighted": lambda x: np.average(x, 1, np.arange(1, 9, dtype=x.dtype)),
    "masked sum": lambda x: x.sum(1, where=x > 0, initial=0.1) + x.max(1, where=x < 0, initial=-9),
    "sample variance": lambda x: x.var(1, ddof=1, keepdims=True),
    "constant matrix": lambda x: x @ normal(8, 3, dtype=x.dtype),
    "three factors": lambda x: np.einsum("ij,kj,j->ik", x, x, x[0], optimize=True),
    "einsum lists": lambda x: np.einsum(x, [0, 1], x, [2, 1], [0, 2]),
    "einsum sum": lambda x: np.einsum("ij->i", x),
    "tensordot": lambda x: np.tensordot(x, x, axes=(1, 1)) + np.inner(x, x) + x.dot(x.T),
    "outer": lambda x: np.outer(x[0], x[1]) + np.subtract.outer(x[2], x[3]) + np.trace(x),
    "vecdot": lambda x: np.vecdot(x, x[::-1]) + np.kron(x[:, 0], x[0, :1]),
    "convolve": lambda x: np.convolve(x.ravel(), x[0], "same"),
    "triangle": lambda x: np.triu(x * 1.1) + np.tril(x, -1),
    "scan": lambda x: np.maximum.accumulate(x * 1.1, 1) + np.logaddexp.reduce(x, 1, keepdims=True),
    "polyval": lambda x: np.polyval([0.3, -1.1, 2], x),
    "interp": lambda x: np.interp(x, np.array([-1, 0.3, 2]), np.array([5, 1, 2.0])),
    "select": lambda x: np.select([x < -1, x < 1], [x * 0.1, x * x], 3) + x.clip(min=0),
    "top three": lambda x: np.take_along_axis(x, np.argsort(-x * 1.1, 1)[:, :3], 1) * 1.1,
    "partition": lambda x: np.partition(x, 3, axis=1)[:, 3] * 1.1,
    "quantise": lambda x: np.clip(np.round(x / 0.05), -128, 127).astype(np.int8) * 0.05 + x,
    "along axis": lambda x: np.apply_along_axis(lambda row: row / row.std(), 1, x),
    "bincount": lambda x: np.bincount(np.arange(x.size) % 50, x.ravel()),
    "window": lambda x: x * np.hanning(8) + x * np.linspace(0, 1, 8),
    "added at": added_at,
    "in place": in_place,
    "recurrence": recurrence,
}


@pytest.mark.rule("bound.traced")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_bound_is_derived_and_sound_and_tight(name):
    function, x = FUNCTIONS[name], normal(24, 8, dtype=np.float16)
    with np.errstate(all="ignore"):
        computed = {"f32": function(x.astype(np.float32)), "f16": function(x.copy())}
        for order in ("any", "stable", "as_written"):
            for accumulator, result in computed.items():
                expected = bound(function, x, Arithmetic(accumulator, operation_order=order))
                assert not expected.estimated
                assert within(result, expected).all()
    expected = bound(function, x)
    assert np.isfinite(expected.radius).mean() > 0.99
    assert np.median(expected.radius) < 1e-4 * np.median(abs(expected.value))


def random_function(random, depth):
    """A formula, and the same with each sum and product taken in another order."""
    if depth == 0:
        column = random.integers(4)
        return (lambda x: x[:, column],) * 2
    (a, other_a), (b, other_b), (c, other_c) = (random_function(random, random.integers(depth)) for _ in range(3))
    f = [np.tanh, np.exp, np.sqrt, np.abs, np.log, np.floor, np.sin, np.rint, np.sign][random.integers(9)]
    return [
        (lambda x: a(x) + b(x) - c(x), lambda x: other_a(x) + (other_b(x) - other_c(x))),
        (lambda x: (a(x) - b(x)) * c(x), lambda x: (other_a(x) - other_b(x)) * other_c(x)),
        (lambda x: a(x) / b(x), lambda x: other_a(x) * (1 / other_b(x))),
        (lambda x: f(a(x)), lambda x: f(other_a(x))),
        (lambda x: np.maximum(a(x), b(x)), lambda x: np.fmax(other_b(x), other_a(x))),
        (lambda x: np.where(a(x) > b(x), c(x), 0.1), lambda x: np.where(other_a(x) > other_b(x), other_c(x), 0.1)),
    ][random.integers(6)]


@pytest.mark.rule("bound.traced", "bound.infinite", "bound.order")
@pytest.mark.parametrize("accumulator", ["f32", "f16", "bf16", "f64"])
def test_random_formulas_on_hard_data_stay_within_their_bounds(accumulator):
    random, element = np.random.default_rng(5), element_type(accumulator)
    least, most = float(element.precision.smallest_normal), float(element.precision.max)
    hard = np.array([0, -0.0, 1, 2, -3, 0.5, 1000, 1001, least, least / 8, most, -most, most**0.5, INF, -INF, NAN])
    x = np.where(random.random((600, 4)) < 0.4, random.choice(hard, (600, 4)), normal(600, 4)).astype(element.stored)
    judged = []
    for _ in range(80):
        function, reordered = random_function(random, 3)
        with np.errstate(all="ignore"):
            # The steps in f16 stand for a kernel that rounds so, and not for one that overflows where f32 does not.
            own_range = Arithmetic(accumulator, exponent_range=accumulator)
            any_order = bound(function, x, own_range)
            assert within(function(x), any_order).all() and within(reordered(x), any_order).all()
            strict = replace(own_range, nan_policy="propagate", operation_order="as_written")
            assert within(function(x), bound(function, x, strict)).all()
        assert not any_order.estimated
        judged.append(np.isfinite(any_order.radius).mean())
    assert np.mean(judged) > 0.6


def softmax(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@pytest.mark.rule("bound.infinite")
@pytest.mark.parametrize("mask", [-INF, -1e9, np.finfo(np.float32).min / 2])
def test_a_finite_result_of_a_masked_row_is_judged(mask):
    x = np.array([[mask, 1, 2]], np.float32)
    expected = bound(softmax, x)
    assert (expected.radius < 1e-5).all() and within(softmax(x), expected).all()


@pytest.mark.rule("bound.infinite")
def test_the_reference_s_own_overflow_is_no_infinity():
    assert np.isinf(bound(lambda x: 1 / np.log(1 + np.exp(x)), np.float32([1000])).radius)


@pytest.mark.rule("bound.order")
@pytest.mark.parametrize("offset", [-2e6, -1e9, 1e30])
def test_a_softmax_far_from_zero_is_judged(offset):
    x = (normal(9, 5) + offset).astype(np.float32)
    expected = bound(softmax, x)
    assert within(softmax(x), expected).all() and np.isfinite(expected.radius).all()
    assert (bound(softmax, x, AS_WRITTEN).radius < 1e-4).all()


@pytest.mark.rule("bound.order")
def test_a_one_pass_variance_passes_only_in_any_order():
    x = normal(200, 7) + np.float32(3000)
    one_pass, two_passes = (x * x).mean(1) - x.mean(1) ** 2, ((x - x.mean(1, keepdims=True)) ** 2).mean(1)
    any_order, *stricter = (bound(lambda x: x.var(1), x, arithmetic) for arithmetic in (ANY_ORDER, F32, AS_WRITTEN))
    assert within(one_pass, any_order).all()
    for expected in stricter:
        assert within(two_passes, expected).all() and within(one_pass, expected).mean() < 0.1


@pytest.mark.rule("bound.order")
def test_sums_of_sums_may_be_taken_as_one_chain():
    x = np.full((60, 60), 2.0**-24, np.float32)
    x[0, 0] = 1
    assert within(np.cumsum(x)[-1], bound(lambda x: x.sum(0).sum(), x))


@pytest.mark.rule("bound.nan")
@pytest.mark.parametrize("function", [lambda x: np.minimum(x, 1), lambda x: x[:, None].max(1), lambda x: x * 3 + 1])
def test_a_nan_is_owed_only_if_the_policy_says_so(function):
    x = np.float32([NAN, 0.5])
    dropped = np.nan_to_num(function(x), nan=1)
    assert within(dropped, bound(function, x)).all()
    assert within(dropped, bound(function, x, PROPAGATE)).tolist() == [False, True]
    assert within(function(x), bound(function, x, PROPAGATE)).all()


def resize(x, m):
    n = x.shape[1]
    source = (np.arange(m) + 0.5) * n / m - 0.5
    left = np.floor(source).astype(int)
    share = source - left
    return x[:, np.clip(left, 0, n - 1)] * (1 - share) + x[:, np.clip(left + 1, 0, n - 1)] * share


def resize_kernel(x, m, to_whole=np.floor):
    n = x.shape[1]
    source = (np.arange(m, dtype=np.float32) + 0.5) * (np.float32(n) / m) - 0.5
    share, left = source - to_whole(source), to_whole(source).astype(int)
    return x[:, np.clip(left, 0, n - 1)] * (1 - share) + x[:, np.clip(left + 1, 0, n - 1)] * share


@pytest.mark.rule("bound.position")
def test_a_resize_may_take_its_coordinates_in_float():
    for n in range(2, 60, 7):
        # Neighbours of very different sizes show a coordinate that falls on the other side of a whole number.
        x = normal(8, n) * np.float32(2) ** np.random.default_rng(n).integers(-20, 20, (8, n)).astype(np.float32)
        for m in range(1, 130, 6):
            expected = bound(lambda x, m=m: resize(x, m), x)
            assert within(resize_kernel(x, m), expected).all()
            assert (expected.radius < 1e-3 * abs(x).max(1, keepdims=True)).all()
            assert m <= n or not within(resize_kernel(x, m, np.trunc), expected).all()


@pytest.mark.rule("bound.position")
def test_a_tie_that_is_computed_exactly_is_a_tie():
    x = normal(4, 8)
    assert bound(lambda x: x[:, np.ceil((np.arange(4) + 0.5) * 8 / 4 - 1).astype(int)], x).radius is None
    quantised = bound(lambda x: np.rint(x / 2), np.float32([1, 3, 5]))
    assert quantised.value.tolist() == [0, 2, 2] and not quantised.radius.any()
    assert bound(lambda x: np.rint(x / 3), np.float32([1.5, 2])).radius.tolist() == [pytest.approx(1), 0]


@pytest.mark.rule("bound.position")
def test_a_rotary_angle_may_be_taken_in_float():
    def rotate(x, dtype=np.float64):
        angles = np.arange(len(x)).astype(dtype)[:, None] * 10000 ** (-np.arange(8).astype(dtype) / 8)
        return x[:, :8] * np.cos(angles) - x[:, 8:] * np.sin(angles)

    x = normal(3000, 16)
    expected = bound(rotate, x)
    assert within(rotate(x, np.float32), expected).all()
    assert within(np.roll(rotate(np.roll(x, 1, 0)), -1, 0), expected)[:, :4].mean() < 0.2


@pytest.mark.rule("bound.choice")
@pytest.mark.parametrize(
    "choose", [np.argmax, np.argsort, lambda sums: np.arange(3.0)[np.argmin(-sums)][None] * sums[2]]
)
def test_a_rank_that_rounding_can_turn_is_not_judged(choose):
    x = np.float32([[2**25, -0.75, -(2**25), 0.5], [0.25, 0, 0, 0], [-99, 0, 0, 0]])
    function = lambda x: choose(x.sum(1))  # noqa: E731
    computed = choose(np.cumsum(x, 1)[:, -1])
    assert not np.array_equal(computed, function(x.astype(float))) and within(computed, bound(function, x)).all()
    assert np.isfinite(bound(function, normal(3, 4)).radius).all()


@pytest.mark.rule("bound.exact")
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_integers_of_64_bits_are_exact(dtype):
    x = np.array([2**62 + 1, 2**62, 2**53 + 1], dtype)
    for function in (lambda x: x + 1, lambda x: x == x[1], lambda x: x.max() - x // 3, np.cumsum, np.argsort):
        expected = bound(function, x)
        assert expected.value.tolist() == function(x).tolist() and not expected.radius.any()


@pytest.mark.rule("bound.traced")
def test_integer_inputs_are_traced_into_floats():
    x = np.arange(-100, 100, dtype=np.int8)
    expected = bound(lambda x: np.exp((x - 3) / 17), x)
    assert not expected.estimated and (expected.radius < 2e-5 * expected.value).all()
    assert within(np.exp((x.astype(np.float32) - 3) * np.float32(1 / 17)), expected).all()


@pytest.mark.rule("bound.model")
def test_the_bound_follows_the_accumulator():
    x = normal(50, 9, dtype=ml_dtypes.bfloat16)
    computed = {name: softmax(x.astype(element_type(name).stored)) for name in ("bf16", "f32", "f64")}
    fits = [[within(y, bound(softmax, x, Arithmetic(name))).all() for y in computed.values()] for name in computed]
    assert fits == [[True, True, True], [False, True, True], [False, False, True]]


@pytest.mark.rule("bound.choice")
def test_a_cast_to_a_narrower_type_is_owed():
    x = normal(99)
    expected = bound(lambda x: x.astype(np.float16).astype(float) * 3, x)
    assert within(x.astype(np.float16).astype(np.float32) * 3, expected).all() and within(x * 3, expected).mean() < 0.1


@pytest.mark.rule("bound.estimate")
@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: np.fft.rfft(x).real, "numpy.fft.rfft, in `(lambda x: np.fft.rfft(x).real"),
        (lambda x: np.linalg.inv(x), "numpy.linalg.inv"),
        (lambda x: x * math.exp(x[0, 0]), "a Python float"),
        (lambda x: np.array(x.tolist()) * 3, "ndarray.tolist"),
        (lambda x: np.pad(x, 1, "mean"), "mode='mean'"),
        (lambda x: np.vectorize(math.gamma)(x), "np.vectorize(math.gamma)"),
    ],
)
def test_what_is_estimated_names_the_call(function, named):
    assert named in bound(function, normal(4, 4)).untraced


def test_constants_may_go_through_any_function():
    def function(x):
        weights = np.zeros((4, 4))
        np.fill_diagonal(weights, 3)
        return x @ np.linalg.inv(weights + np.eye(4)[::-1])

    expected = bound(function, normal(5, 4))
    assert not expected.estimated and within(function(normal(5, 4)).astype(np.float32), expected).all()


def test_numpy_is_as_ever_in_other_threads_and_afterwards():
    zeros, made = np.zeros, []

    def function(x):
        thread = threading.Thread(target=lambda: made.append(np.zeros(1)))
        thread.start()
        thread.join()
        return x + np.zeros(1)

    bound(function, normal(3))
    assert [type(array) for array in made] == [np.ndarray] * 2 and np.zeros is zeros


def rough_sine(x):
    return np.sin(x) + 0.99 * 2.0**-11


def rough_log(x):
    return np.log(x) + 0.99 * 2.0**-21


# The forms that OpenCL C's table for unsafe math lets a function take, on numbers where they lose most.
@pytest.mark.rule("bound.relaxed")
@pytest.mark.parametrize(
    ("function", "rough", "low", "high"),
    [
        (np.sin, rough_sine, -3, 3),
        (np.tan, lambda x: rough_sine(x) / rough_sine(np.pi / 2 - x), -1.5, 1.5),
        (np.log, rough_log, 0.99, 1.01),
        (np.log1p, lambda x: rough_log(x + 1), -1e-4, 1e-4),
        (np.expm1, lambda x: np.exp(x) - 1, -1e-4, 1e-4),
        (np.arcsinh, lambda x: rough_log(x + np.sqrt(x * x + 1)), -1e-4, 1e-4),
        (np.tanh, lambda x: (np.exp(x) - np.exp(-x)) / (np.exp(x) + np.exp(-x)), 2.0**-10, 2.0**-9),
        (np.arctan, lambda x: np.arctan(x) * (1 + 2000 * 2.0**-23), -9, 9),
    ],
)
def test_fast_math_has_room_for_rough_functions_and_little_more(function, rough, low, high):
    x = np.linspace(low, high, 500, dtype=np.float32)
    relaxed = bound(function, x, Arithmetic(relaxed=True))
    assert within(rough(x), relaxed).all() and not within(rough(x), bound(function, x)).all()
    assert within(1.05 * function(x), relaxed).mean() < 0.25
