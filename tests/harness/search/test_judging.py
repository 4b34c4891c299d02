"""Every element whose right value is determined is judged, and no other. The kernels are in NumPy."""

import numpy as np
import pytest

from numpy_backend import backends_for, check_of, grid, result_of
from pitchspec.harness import Case, check, op
from pitchspec.harness.execute.compare import disagreement
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.ops.standard import STANDARD
from pitchspec.harness.ops.winograd import winograd_input
from pitchspec.harness.report.segments import segments
from pitchspec.harness.runs.tasks import Check
from pitchspec.reference.ops.bounds import Arithmetic, Expected, activated

INF, NAN = np.inf, np.nan
F32, F16 = Arithmetic(), Arithmetic("f16")
HALVES = {"dtypes": "input0=f16", "accumulator": "f16"}


def declared(function, **more):
    """An op on a matrix, whose result may be one number for each row."""
    return op("rows, n", output="rows, n", name="formula", **more)(lambda x: np.broadcast_to(function(x), x.shape))


def by_rows(function):
    def kernel(x, y, rows, n, x0, xp, y0, yp):
        y[grid(y0, yp, rows, n)] = function(x[grid(x0, xp, rows, n)])

    return kernel


def searched(folder, function, kernel, bound=None, **header):
    source = "__kernel void k(__global T* x, __global T* y, int rows, int n, int x0, int xp, int y0, int yp) {}"
    source = source.replace("T*", "half*" if "dtypes" in header else "float*")
    checked = check_of(folder, source, op=declared(function, bound=bound), **header)
    return result_of(checked, by_rows(kernel), examples=100, detectors=["edges"])


def expect(operation, x, arithmetic=F32, dtype="f32", **settings):
    x = np.atleast_2d(np.asarray(x, float))
    shapes = {name: dict(zip("bf", x.shape, strict=True)) for name in ("input0", "output")}
    values = {"rows": len(x), "n": x.shape[1], "input0": f"{dtype}:bf", "output": f"{dtype}:bf", **settings}
    return operation.expect(values, shapes, {"input0": x}, arithmetic, {})["output"]


def passing(expected, results, dtype="f32"):
    """Those of the results that would pass in the first element."""
    filled = (np.full(expected.value.shape, result, f"float{dtype[1:]}") for result in results)
    wrong = [disagreement(expected, found, dtype, "nearest_even").flat[0] for found in filled]
    return [str(float(result)) for result, is_wrong in zip(results, wrong, strict=True) if not is_wrong]


def total(x):
    return x.sum(axis=1, keepdims=True)


def mean(x):
    return x.mean(axis=1, keepdims=True)


def centred(x):
    return x - mean(x)


def variance(x):
    return x.var(axis=1, keepdims=True)


def layer_norm(x, variance=variance):
    return centred(x) / np.sqrt(variance(x) + 1e-5)


def untraced(x):
    return np.array(x.tolist())


CANDIDATES = (-INF, INF, NAN, 0, 3e38, -3e38)


@pytest.mark.rule("bound.infinite", "bound.overflow")
@pytest.mark.parametrize(
    ("function", "x", "right"),
    [
        pytest.param(lambda x: np.where(x > 0, -INF, x / 8), [1], "-inf", id="mask"),
        pytest.param(lambda x: x / 3 + np.array([-INF]), [1], "-inf", id="added mask"),
        pytest.param(lambda x: x * -0.3, [INF], "-inf", id="product"),
        pytest.param(lambda x: x.max(axis=1, keepdims=True), [-INF, -INF], "-inf", id="selection"),
        pytest.param(total, [1, INF, 0.3], "inf nan", id="sum"),
        pytest.param(np.log, [0], "-inf", id="log"),
        pytest.param(lambda x: np.log(1 - x), [1], "-inf", id="log of a computed 0"),
        pytest.param(np.arctanh, [1], "inf", id="pole"),
        pytest.param(lambda x: 3 / x, [-0.0], "-inf", id="division"),
        pytest.param(np.exp, [INF], "inf", id="exp"),
        pytest.param(np.exp, [100], "inf", id="overflow"),
        pytest.param(lambda x: x * x * -3, [1e30], "-inf", id="overflow and more steps"),
        pytest.param(lambda x: x / 2 + x / 2, [3e38], "3e+38", id="near the largest"),
        pytest.param(lambda x: np.hypot(x, x / 1e9), [3e38], "3e+38", id="hypot"),
        pytest.param(lambda x: 1 / (1 + np.exp(-x)), [-100], "-inf inf nan 0.0", id="harmless overflow"),
        pytest.param(lambda x: np.where(x > 0, -INF, untraced(x)), [1], "-inf", id="estimated"),
    ],
)
def test_a_result_that_is_determined_is_owed(function, x, right):
    assert passing(expect(declared(function), x), CANDIDATES) == right.split()


@pytest.mark.rule("bound.infinite")
@pytest.mark.parametrize(
    ("function", "x"),
    [
        pytest.param(lambda x: 1 / np.maximum(x, 0), [-0.0], id="a zero of either sign"),
        pytest.param(lambda x: 1 / total(x), [2**30, 0.5, -(2**30)], id="a pole within the error"),
        pytest.param(total, [3e38, 3e38, -3e38], id="an overflow in some orders"),
        pytest.param(lambda x: x @ abs(x).T, [-3e19, 1e30], id="a small term that overflows first"),
        pytest.param(lambda x: 0.7 * x + 0.3 * x[:, ::-1], [3e38, -3e38], id="an interpolation across the range"),
    ],
)
def test_a_result_that_is_not_determined_is_not_judged(function, x):
    assert len(passing(expect(declared(function), x), CANDIDATES)) == len(CANDIDATES)


@pytest.mark.rule("bound.infinite")
@pytest.mark.parametrize(("function", "x"), [(np.exp, [100]), (np.log, [0])])
def test_finite_math_owes_no_infinity_of_its_own_making(function, x):
    assert passing(expect(declared(function), x, Arithmetic(finite_math=True)), [NAN])


def test_an_own_bound_that_grows_with_the_result_leaves_an_infinity_owed():
    rough = declared(np.log, bound=lambda x, result: 1e-3 * abs(result))
    assert passing(expect(rough, [0]), CANDIDATES) == ["-inf"]


def test_an_own_bound_that_is_no_number_leaves_a_finite_result_owed():
    rough = declared(np.exp, bound=lambda x, result: 1e-6 * abs(x) * result)
    assert passing(expect(rough, [-INF]), [INF, NAN, 0]) == ["0.0"]


@pytest.mark.rule("bound.activation")
@pytest.mark.parametrize(("name", "v", "right"), [("relu", INF, "inf"), ("relu", -INF, "0.0"), ("linear", INF, "-inf")])
def test_an_activation_of_an_infinity_is_judged(name, v, right):
    assert passing(activated(Expected(np.array([v]), np.zeros(1)), name, -2, 1, F32), CANDIDATES) == [right]


def test_a_winograd_transform_may_skip_its_zeros_or_multiply_by_them():
    x = np.array([1, INF, 3, 4]).reshape(1, 1, 1, 4)
    values = {"b": 1, "f": 1, "y": 1, "tiles": 1, "odd": 0, "input0": "f32:bfyx", "output": "f32:bfyx"}
    shapes = {name: dict(zip("bfyx", x.shape, strict=True)) for name in ("input0", "output")}
    expected = winograd_input.expect(values, shapes, {"input0": x}, F32, {})["output"]
    results = [-2, INF, -INF, INF], [NAN, INF, -INF, INF], [0, -INF, NAN, 0]
    wrong = [disagreement(expected, np.float32(found), "f32", "nearest_even").sum() for found in results]
    assert wrong == [0, 0, 4]


@pytest.mark.rule("bound.overflow")
@pytest.mark.parametrize("length", [2000, 40_000])
def test_a_mean_that_fits_a_half_is_finite_however_wide_its_bound(length):
    expected = expect(declared(mean), np.full(length, 40), F16, "f16")
    assert passing(expected, [INF, NAN, 40], "f16") == ["40.0"]


@pytest.mark.rule("bound.least")
def test_a_variance_within_its_error_of_zero_still_gives_a_finite_norm():
    x = np.full(1000, 3000.3)
    assert passing(expect(declared(layer_norm), x), CANDIDATES) == ["0.0"]
    assert passing(expect(declared(layer_norm), x, Arithmetic(operation_order="any")), [NAN])


def in_single(function):
    return lambda x: function(x.astype(np.float32))


def rms_norm(x):
    return x / np.sqrt(total(x * x) / x.shape[1] + 1e-3)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.rule("bound.overflow")
@pytest.mark.parametrize("function", [lambda x: total(x) / x.shape[1], rms_norm, lambda x: np.log1p(np.exp(x))])
def test_halves_excuse_no_overflow_that_single_precision_avoids(tmp_path, function):
    assert searched(tmp_path, function, function, **HALVES).status == "failed"
    assert searched(tmp_path, function, in_single(function), **HALVES).status == "passed"


@pytest.mark.rule("bound.overflow")
@pytest.mark.parametrize("function", [sigmoid, lambda x: x * sigmoid(x), lambda x: x * x, np.exp])
def test_halves_may_overflow_where_that_does_no_harm(tmp_path, function):
    assert searched(tmp_path, function, function, **HALVES).status == "passed"


def one_pass(x):
    return mean(x * x) - mean(x) ** 2


def welford(x):
    average, squares = np.zeros((2, len(x), 1), x.dtype)
    for count, column in enumerate(x.T[..., None], 1):
        step = column - average
        average = average + step / count
        squares = squares + step * (column - average)
    return squares / x.shape[1]


def kahan(x):
    kept, lost = np.zeros((2, len(x), 1), x.dtype)
    for column in x.T[..., None]:
        term = column - lost
        kept, lost = kept + term, (kept + term - kept) - term
    return kept


def folded(x):
    scale = 1 / np.sqrt(variance(x) + 1e-5)
    return x * scale - mean(x) * scale


def other(x):
    return np.roll(x, 1, axis=1)


def distance(x):
    return total((x - other(x)) ** 2)


def expanded(x):
    return total(x * x) - 2 * total(x * other(x)) + total(other(x) ** 2)


def clamped_norm(x):
    return layer_norm(x, lambda x: np.maximum(one_pass(x), 0))


@pytest.mark.rule("bound.order")
@pytest.mark.parametrize(
    ("function", "kernel", "header"),
    [
        pytest.param(variance, one_pass, {}, id="variance"),
        pytest.param(layer_norm, clamped_norm, {}, id="layer norm"),
        pytest.param(distance, expanded, {}, id="distance"),
        pytest.param(lambda x: np.vecdot(x - other(x), x - other(x))[:, None], expanded, {}, id="dot product"),
        pytest.param(
            lambda x: mean(centred(x) * centred(other(x))),
            lambda x: mean(x * other(x)) - mean(x) ** 2,
            {},
            id="covariance",
        ),
        pytest.param(layer_norm, in_single(clamped_norm), {"dtypes": "input0=f16"}, id="layer norm of halves"),
        pytest.param(variance, one_pass, HALVES | {"data": "reals offset"}, id="variance in halves"),
        pytest.param(
            distance,
            expanded,
            HALVES | {"data": "reals offset", "precondition": "INPUT0_FEATURE_NUM < 4"},
            id="distance in halves",
        ),
    ],
)
def test_cancellation_is_a_finding_unless_the_header_allows_it(tmp_path, function, kernel, header):
    (finding,) = searched(tmp_path, function, kernel, **header).findings
    assert "cancellation" in finding.message and "`operation_order: any`" in finding.message
    if "accumulator" not in header:
        assert searched(tmp_path, function, kernel, operation_order="any", **header).status == "passed"


@pytest.mark.parametrize("function", [variance, layer_norm])
def test_another_fault_is_not_blamed_on_cancellation(tmp_path, function):
    space = CaseSpace(*check_of(tmp_path, op=declared(function)).kernels())
    plan = space.read(Case.parse("v1 formula rows=1 n=1 input0.values=8"))
    fault = Executor(space.subject, backends_for(by_rows(lambda x: function(x) + 1))).run(plan, 1).fault
    assert "cancel" not in fault.message


@pytest.mark.rule("bound.order", "bound.infinite")
@pytest.mark.parametrize(
    ("function", "kernel"),
    [
        pytest.param(variance, welford, id="Welford"),
        pytest.param(variance, lambda x: one_pass(x - x[:, :1]), id="shifted"),
        pytest.param(layer_norm, lambda x: layer_norm(x, welford), id="Welford's norm"),
        pytest.param(layer_norm, lambda x: layer_norm(x.astype(float)), id="in doubles"),
        pytest.param(layer_norm, folded, id="folded mean"),
        pytest.param(lambda x: (x - other(x)) * 0.3, lambda x: x * 0.3 - other(x) * 0.3, id="folded scale"),
        pytest.param(total, kahan, id="Kahan"),
        pytest.param(distance, distance, id="distance"),
    ],
)
def test_stable_algebra_passes(tmp_path, function, kernel):
    result = searched(tmp_path, function, kernel)
    assert result.status == "passed", result.findings


@pytest.mark.rule("bound.estimate")
def test_an_untraced_op_lays_down_no_law_for_an_infinite_input():
    imaginary = declared(lambda x: np.fft.fft(x).imag)
    assert passing(expect(imaginary, [-INF]), [NAN, 0, 1]) == ["nan", "0.0"]
    assert passing(expect(imaginary, [5]), [NAN, 0, 1]) == ["0.0"]


@pytest.mark.rule("bound.tie")
def test_max_pool_may_name_any_of_equal_elements_and_no_other(tmp_path):
    (tmp_path / "k.cl").write_text("KERNEL(k)() {}")
    header = {"op": STANDARD["max_pool"], "global_size": "1", "op_parameters": "indices=1 pads=any"}
    (kernel,) = Check(path=tmp_path / "k.cl", header=header).kernels()
    plan = CaseSpace(kernel).read(Case.parse("v1 max_pool x=5 kernel_shape_x=4 pads_before_x=1 indices=1"))
    workload = Workload(plan, F32)
    workload.arrays["input0"] = np.float32([-INF, -INF, -INF, 7, 7]).reshape(1, 1, 1, 5)
    named = (np.full((1, 1, 1, 3), index) for index in range(-1, 6))
    right = ~np.array([disagreement(workload.expected["output1"], x, "i64", "nearest_even").ravel() for x in named])
    assert [(np.flatnonzero(window) - 1).tolist() for window in right.T] == [[0, 1, 2], [3], [3, 4]]
    exported = [(each.low, *each.others) for each in segments(workload, workload.buffers[-1]) if each.place]
    assert exported == [(0, 1, 2), (3,), (3, 4)]


def test_a_replayed_case_tells_of_cancellation(tmp_path):
    space = CaseSpace(*check_of(tmp_path, op=declared(variance)).kernels())
    plan = space.read(Case.parse("v1 formula rows=9 n=3 data=offset"))
    assert "cancellation" in Executor(space.subject, backends_for(by_rows(one_pass))).run(plan, 1).fault.message


def test_the_share_of_unjudged_elements_is_a_plain_number(tmp_path):
    checked = check_of(tmp_path, op=declared(lambda x: x * NAN))
    result = result_of(checked, by_rows(lambda x: x), case=Case.parse("v1 formula rows=1 n=1"))
    assert any("100% of the output elements" in line for line in result.limitations)


def test_a_function_is_held_to_the_same_order():
    (finding,) = check(clamped_norm, op=declared(layer_norm), examples=100).findings
    assert "cancellation" in finding.message
