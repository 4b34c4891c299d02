"""How arithmetic is judged and a wrong value is explained, with kernels in NumPy."""

import hashlib
import itertools
import re

import numpy as np
import pytest

from numpy_backend import backends_for, check_of, grid, result_of, right
from pitchspec.harness import CannotCheck, Case, op
from pitchspec.harness.execute.compare import disagreement
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.data import blocks, numbers, within
from pitchspec.harness.generate.listing import read_listing, write_listing
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.reference.elements import ELEMENT_TYPES, element_type
from pitchspec.reference.ops.bounds import Expected

EDGES = {"examples": 50, "detectors": ["edges"]}
ROWS = {"output": "rows, n"}


def by_rows(function):
    """A kernel that applies a function to its matrix of float32."""

    def kernel(x, y, rows, n, x0, xp, y0, yp):
        y[grid(y0, yp, rows, n)] = function(x[grid(x0, xp, rows, n)])

    return kernel


def mean(x):
    return x.mean(axis=1, keepdims=True)


@op("rows, n", **ROWS)
def layer_norm(x):
    return (x - mean(x)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


@op("rows, n", **ROWS)
def relu(x):
    return np.maximum(x, 0)


@op("rows, n", **ROWS)
def softmax(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@op("rows, n", **ROWS)
def neighbours(x):
    return x + np.roll(x, 1, axis=1)


def replayed(check, function, line):
    space = CaseSpace(*check.kernels())
    return Executor(space.subject, backends_for(function)).run(space.read(Case.parse(line)), 1).fault


def test_a_dropped_nan_is_a_warning_whose_case_fails_under_the_key(tmp_path):
    default, demanding = check_of(tmp_path, op=relu), check_of(tmp_path, op=relu, nan_policy="propagate")
    dropping, keeping = by_rows(lambda x: np.fmax(x, 0)), by_rows(lambda x: np.maximum(x, 0))
    result = result_of(default, dropping, **EDGES)
    (warning,) = (warning for warning in result.warnings if "drops a NaN" in warning)
    line = re.search(r"--case '(.*)'", warning)[1]
    assert result.status == "passed" and "rows=1" in line and "lower" not in line
    assert replayed(demanding, dropping, line) and not replayed(default, dropping, line)
    assert result_of(demanding, dropping, **EDGES).status == "failed"
    for check in (default, demanding):
        result = result_of(check, keeping, **EDGES)
        assert result.status == "passed" and not any("makes that a fault" in line for line in result.warnings)


def softmax_from(start):
    def function(x):
        powers = np.exp(x - np.maximum(x.max(axis=1, keepdims=True), np.float32(start)))
        return powers / powers.sum(axis=1, keepdims=True)

    return function


@pytest.mark.parametrize(("start", "status"), [(-1e6, "failed"), (-1e30, "failed"), (-np.inf, "passed")])
def test_a_softmax_s_maximum_must_start_below_every_score(tmp_path, start, status):
    assert result_of(check_of(tmp_path, op=softmax), by_rows(softmax_from(start)), **EDGES).status == status


def test_the_data_is_shrunk_and_its_line_replays(tmp_path):
    check, kernel = check_of(tmp_path, op=softmax), by_rows(lambda x: softmax_from(-np.inf)(x) + 0 * x[:, :1])
    (finding,) = result_of(check, kernel).findings
    assert finding.case.endswith("input0.values=-inf:0")
    assert "the inputs are input0[n=0] = -inf, input0[n=1] = 0" in finding.diagnosis
    assert replayed(check, kernel, finding.case).message == finding.message
    assert not replayed(check, by_rows(softmax_from(-np.inf)), finding.case)


def test_of_many_inputs_those_that_made_the_wrong_value_are_shown(tmp_path):
    kernel = by_rows(lambda x: x + np.roll(x, 1, axis=1) * np.where((np.arange(x.shape[1]) == 20) & (x > 100), 0, 1))
    (finding,) = result_of(check_of(tmp_path, op=neighbours), kernel, examples=200).findings
    assert re.search(r"input0.values=19x0:1:[\d.e+]+$", finding.case), finding
    assert re.fullmatch(r"the op computes it from input0\[n=19\] = 1, input0\[n=20\] = \S+", finding.diagnosis[0])


def test_a_fault_on_any_data_lists_none(tmp_path):
    (finding,) = result_of(check_of(tmp_path), by_rows(lambda x: 3 * x + 1)).findings
    assert finding.case == "v1 tripled input0=f32:bf output=f32:bf rows=1 n=1"


@pytest.mark.parametrize("dtype", [name for name, element in ELEMENT_TYPES.items() if not element.block])
@pytest.mark.parametrize("kind", ["wide", "limits", "tiny", "masked"])
def test_a_listing_gives_the_data_back(dtype, kind):
    items, element = numbers((60,), dtype, kind, (2, 0), dtype), ELEMENT_TYPES[dtype]
    line = Case.parse(str(Case("op", (("values", write_listing(items, element)),))))
    assert read_listing(line.settings[0][1], element).tobytes() == items.tobytes()


@pytest.mark.parametrize(
    ("listing", "complaint"),
    [("1:two", "'two' is no i8 number"), ("300", "does not fit i8"), ("9x1", "has 9 values"), ("0x1", "from 1 to")],
)
def test_a_bad_listing_is_refused(tmp_path, listing, complaint):
    with pytest.raises(CannotCheck, match=complaint):
        replayed(check_of(tmp_path, dtypes="input0=i8"), right, f"v1 tripled n=2 input0.values={listing}")


def test_the_newer_kinds_of_data_keep_their_meaning():
    every = itertools.product(("offset", "matching", "masked"), ("f32", "f16", "i64", "u8", "bool"), range(6), (0, 1))
    data = b"".join(numbers((50,), dtype, kind, (seed, n), dtype).tobytes() for kind, dtype, seed, n in every)
    assert hashlib.sha256(data).hexdigest()[:16] == "6036b0786b6192b6"


def test_a_spike_is_the_last_value_and_far_above_the_rest():
    *rest, last = numbers((3, 5), "f32", "spike", (4, 0), "f32").ravel()
    assert (rest, last) == ([*numbers((15,), "f32", "reals", (4, 0), "f32")[1:]], 200)


@pytest.mark.parametrize(
    ("kind", "digest"), [("zeros", "88056f58b116"), ("ends", "f907470f5afa"), ("vast", "378f19911db7")]
)
def test_the_kinds_of_data_at_the_ends_keep_their_meaning(kind, digest):
    arrays = []
    for seed in range(18):
        arrays += [numbers((5, 40), dtype, kind, (seed, 0), dtype) for dtype in ("f32", "f64", "i8")]
        arrays += [within((5, 40), dtype, kind, -2, 7, (seed, 1)) for dtype in ("f16", "i32")]
        arrays += [blocks((9,), element_type("q8_0").block, kind, (seed, 2))]
    assert hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:12] == digest


@op("rows, n", **ROWS, dtypes={"input0": "i64"})
def repeats(x):
    return (x == np.roll(x, 1, axis=1)) & (np.arange(x.shape[1]) % 8 == 1)


@pytest.mark.parametrize(("compared", "status"), [(np.int64, "passed"), (np.int32, "failed"), (np.float64, "failed")])
def test_an_op_that_is_mostly_zero_bites(tmp_path, compared, status):
    def function(x):
        return (x.astype(compared) == np.roll(x.astype(compared), 1, axis=1)) & (np.arange(x.shape[1]) % 8 == 1)

    assert (
        result_of(check_of(tmp_path, op=repeats), by_rows(function), examples=200, detectors=["edges"]).status == status
    )


def test_a_large_integer_is_exact_beside_one_that_is_not_judged():
    expected = Expected(np.array([2**60 + 1, 5]), np.array([0, np.inf]))
    wrong = [disagreement(expected, np.array([2**60 + n, 0]), "i64", "nearest_even").tolist() for n in (0, 1)]
    assert wrong == [[True, False], [False, False]]


def said(check, kernel):
    (finding,) = result_of(check, kernel, examples=200).findings
    return "\n".join(finding.diagnosis)


def test_reading_the_old_output_is_told(tmp_path):
    def adds(x, y, rows, n, x0, xp, y0, yp):
        y[grid(y0, yp, rows, n)] += 3 * x[grid(x0, xp, rows, n)]

    def skips(x, y, rows, n, x0, xp, y0, yp):
        y[grid(y0, yp, rows, n)[:, 1:]] = 5

    assert "the old content of output is read" in said(check_of(tmp_path), adds)
    assert "is read" not in said(check_of(tmp_path), skips) + said(check_of(tmp_path), by_rows(np.negative))


def test_a_buffer_that_two_arguments_share_is_told(tmp_path):
    sizes = "INPUT0_BATCH_NUM, INPUT0_FEATURE_NUM, OUTPUT_OFFSET, OUTPUT_BATCH_PITCH, OUTPUT_OFFSET, OUTPUT_BATCH_PITCH"

    @op("rows, n", **ROWS)
    def in_place(x, output):
        return 2 * output

    told = said(check_of(tmp_path, op=in_place, arguments=f"output, output, {sizes}"), right)
    assert "the arguments 1 and 2 share one buffer, that of output" in told
    assert "output is updated in place" in said(check_of(tmp_path, op=in_place), right)


@pytest.mark.parametrize(
    "misplaced",
    [
        lambda x: (x - mean(x)) / (np.sqrt(mean((x - mean(x)) ** 2)) + 1e-5),
        lambda x: (x - mean(x)) / np.sqrt(mean((x - mean(x)) ** 2) + 1e-12),
    ],
)
def test_a_misplaced_epsilon_is_not_put_down_to_half_precision(tmp_path, misplaced):
    assert not re.search("half|f16", said(check_of(tmp_path, op=layer_norm), by_rows(misplaced)))


def test_sums_in_half_precision_are(tmp_path):
    @op("rows, n", **ROWS)
    def cubic(x):
        return x * x * x + x * x + x

    def in_halves(x):
        return (h := x.astype(np.float16)) * h * h + h * h + h

    assert "`accumulator: f16`" in said(check_of(tmp_path, op=cubic), by_rows(in_halves))


def test_a_fault_that_comes_and_goes_gets_no_rule(tmp_path):
    launches = itertools.count()
    told = said(check_of(tmp_path), by_rows(lambda x: 3 * x + (next(launches) % 3 > 0 and len(x) < 3)))
    assert told == "it does not fail on every launch"


def test_a_rule_that_another_failing_case_breaks_is_not_stated(tmp_path):
    """In the least case the fault needs few rows, but in a wider one it does not."""
    kernel = by_rows(lambda x: 3 * x + (len(x) <= 2 or x.shape[1] > 1))
    assert "only when rows" not in said(check_of(tmp_path), kernel)
    assert "only when rows is at most 2" in said(check_of(tmp_path), by_rows(lambda x: 3 * x + (len(x) <= 2)))


def test_each_wrong_element_of_a_large_output_is_placed():
    value = np.arange(3 * 70_001.0).reshape(3, -1)
    found, places = value.astype(np.float32), [[0, 0], [0, 70_000], [1, 5], [2, 70_000]]
    found[*zip(*places, strict=True)] += 1
    wrong = disagreement(Expected(value, np.full((3, 1), 0.5)), found, "f32", "nearest_even")
    assert np.argwhere(wrong).tolist() == places
