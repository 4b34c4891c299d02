"""Each step of a case on its own, with kernels in NumPy: generating, comparing, shrinking, diagnosing, searching."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import find, settings

from numpy_backend import backends_for, check_of, grid, result_of, right
from pitchspec.harness import Case, Check, Operand, cases, op
from pitchspec.harness.diagnose.retester import Retester
from pitchspec.harness.diagnose.shrinker import Shrinker
from pitchspec.harness.execute.executor import Executor
from pitchspec.harness.generate.boundaries import boundary_cases
from pitchspec.harness.generate.chooser import Seeded, Simplest
from pitchspec.harness.generate.generator import USUAL_BUDGETS, Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context
from pitchspec.harness.search.options import SearchOptions
from running import RIGHT, write_kernel

PADDED = "rows=3 n=5 input0.lower.f=1 input0.upper.f=1 output.lower.b=1 output.upper.f=2"


@pytest.fixture
def space_of(tmp_path):
    return lambda **header: CaseSpace(*check_of(tmp_path, **header).kernels())


def plan_of(space, settings):
    return space.read(Case.parse(f"v1 tripled {settings}"))


def then(change):
    """The right kernel, followed by a change."""

    def kernel(x, y, rows, n, x0, xp, y0, yp):
        right(x, y, rows, n, x0, xp, y0, yp)
        change(x, y, grid(x0, xp, rows, n), grid(y0, yp, rows, n))

    return kernel


def whole_fours(x, y, rows, n, x0, xp, y0, yp):
    right(x, y, rows, n if n < 4 else n // 4 * 4, x0, xp, y0, yp)


def no_offset(x, y, rows, n, x0, xp, y0, yp):
    right(x, y, rows, n, 0, xp, y0, yp)


def dense_rows(x, y, rows, n, x0, xp, y0, yp):
    right(x, y, rows, n, x0, n, y0, yp)


def test_a_seed_means_the_same_in_every_python():
    chooser = Seeded("0 shapes")
    assert [chooser.pick(range(1000)) for _ in range(4)] == [155, 325, 277, 884]


def test_the_simplest_choices_give_the_simplest_case(space_of):
    space = space_of()
    assert Generator(space).draw(Simplest(), USUAL_BUDGETS).values == space.defaults


def test_a_case_does_not_depend_on_those_before_it(space_of):
    space = space_of(precondition="INPUT0_LENGTH % 12 == 0 && INPUT0_BATCH_PITCH % 4 == 0")
    used, seeds = Generator(space), list("abcdefghijklmnop")
    list(itertools.islice(used.plans("earlier", USUAL_BUDGETS), 100))
    backwards = [used.draw(Seeded(seed), USUAL_BUDGETS) for seed in reversed(seeds)][::-1]
    fresh = Generator(space)
    forwards = [fresh.draw(Seeded(seed), USUAL_BUDGETS) for seed in seeds]
    assert [plan and plan.values for plan in forwards] == [plan and plan.values for plan in backwards]
    assert sum(plan is not None for plan in forwards) > 12


def test_hypothesis_shrinks_a_case_by_its_parts(tmp_path):
    check = check_of(tmp_path)

    def is_wanted(case):
        values = dict(case.settings)
        return values["n"] >= 5 and "output.upper.f" in values

    case = find(cases(check.path, **check.header), is_wanted, settings=settings(max_examples=300))
    assert str(case) == "v1 tripled input0=f32:bf output=f32:bf rows=1 n=5 output.upper.f=1"


def test_boundary_cases_lie_around_the_numbers_of_the_precondition(space_of):
    found = boundary_cases(Generator(space_of(precondition="INPUT0_FEATURE_NUM <= 700")), [], lambda key, size: False)
    sizes = {(key, plan.values[key]) for _, key, plan in found}
    assert sizes == {("rows", 699), ("rows", 700), ("rows", 701), ("n", 699), ("n", 700)}


def _set(pointer, offset, value):
    pointer[offset] = value


@pytest.mark.parametrize(
    ("kernel", "kind", "words"),
    [
        (then(lambda x, y, i, o: _set(y, o[1, 2], 0.5)), "wrong_value", "output rows=1 n=2"),
        (then(lambda x, y, i, o: _set(y, o[0, 4] + 1, 0)), "padding_overwritten", "upper n padding"),
        (then(lambda x, y, i, o: _set(y, -1, 0)), "write_outside", "element -1, before the start"),
        (then(lambda x, y, i, o: _set(y, o[2, 4] + 3, 0)), "write_outside", "past the end of its 28-element buffer"),
        (then(lambda x, y, i, o: _set(x, i[2, 0], 0.5)), "input_modified", "input0 rows=2 n=0"),
        (then(lambda x, y, i, o: _set(y, 10**6, 0)), "crash", "SIGSEGV"),
        (whole_fours, "unwritten", "rows=0 n=4 (buffer element 11): expected"),
    ],
)
def test_each_kind_of_fault_is_told_apart_and_placed(space_of, kernel, kind, words):
    space = space_of()
    fault = Executor(space.subject, backends_for(kernel)).run(plan_of(space, PADDED), 1).fault
    assert (fault.kind, words in fault.message) == (kind, True), fault.message


@pytest.mark.parametrize(("steps", "passes"), [(0, True), (8, False)])
def test_reals_are_held_to_the_derived_bound(space_of, steps, passes):
    space, kernel = space_of(), then(lambda x, y, i, o: _set(y, o, y[o] * np.float32(1 + steps * 2**-23)))
    run = Executor(space.subject, backends_for(kernel)).run(plan_of(space, f"{PADDED} data=reals"), 1)
    assert (run.fault is None) == passes


@pytest.mark.parametrize(
    ("kernel", "shrunk"),
    [(whole_fours, "rows=1 n=5"), (no_offset, "rows=1 n=1 input0.lower.f=1"), (dense_rows, "rows=2 n=1 input0.")],
)
def test_a_failure_shrinks_to_the_least_case(space_of, kernel, shrunk):
    space = space_of()
    plan = plan_of(space, "rows=37 n=71 input0.lower.f=3 input0.upper.f=2 output.upper.b=2 data=reals seed=5 fill=huge")
    executor = Executor(space.subject, backends_for(kernel))
    small, _ = Shrinker(Retester(space, executor, 1000), plan, executor.run(plan, 1).fault).shrink()
    line = str(space.case(small))
    assert shrunk in line and line.count("=") <= 5, line


def test_retesting_stops_when_its_budget_is_spent(space_of):
    space, backends = space_of(), backends_for(right)
    retester = Retester(space, Executor(space.subject, backends), 40)
    tried = [retester.attempt({**space.defaults, "n": n}) for n in [1, *range(1, 100)]]
    assert sum(each is not None for each in tried) - 1 == backends.main.launches == 25  # The build costs 15.


@pytest.mark.parametrize(
    ("kernel", "statement"),
    [
        (whole_fours, "fails only when n is at least 5 and not a multiple of 4"),
        (no_offset, "the output is right if the offset of input0 is ignored"),
        (dense_rows, "the output is right if the pitches of input0 are taken as dense"),
        (then(lambda x, y, i, o: _set(y, o, y[o].astype(np.float16))), "the result is rounded to half precision"),
        (then(lambda x, y, i, o: _set(y, o[:, 300:], 0.5)), "passes with n=300, one less"),
    ],
)
def test_a_search_finds_and_explains(tmp_path, kernel, statement):
    (finding,) = result_of(check_of(tmp_path), kernel, examples=300).findings
    assert any(statement in said for said in finding.diagnosis), finding


@pytest.mark.parametrize(
    ("grid", "group"), [("align(INPUT0_LENGTH, 1024)", "1024"), ("256, INPUT0_BATCH_NUM", "256, 1")]
)
def test_a_large_work_group_leaves_room_for_large_cases(tmp_path, grid, group):
    def narrow(x, y, rows, n, x0, xp, y0, yp):
        right(x, y, rows, n % 2**16, x0, xp, y0, yp)

    check = check_of(tmp_path, global_size=grid, local_size=group)
    assert result_of(check, right).status == "passed"
    assert [finding.detector for finding in result_of(check, narrow, examples=100).findings] == ["large"]


def test_a_pass_says_what_ran_and_what_did_not(tmp_path):
    result = result_of(check_of(tmp_path), right, examples=200)
    assert (result.status, result.cases, sum(result.detectors.values())) == ("passed", 200, 200)
    assert not result.not_run
    assert result.coverage["input0 padding"] == "4 of 4 sides"
    assert int(result.coverage["elements in the longest buffer"]) > 2**16


@op("rows, n", Operand("scale", "1", when="scaled"), output=["rows, n", "rows"], parameters={"scaled": [0, 1]})
def with_sums(x, scale):
    y = x if scale is None else x * scale
    return y, y.sum(axis=1)


@pytest.mark.parametrize(
    ("columns", "scales", "wrong"), [(99999, True, None), (3, True, "output1"), (99999, False, "output")]
)
def test_every_output_is_judged_and_an_optional_operand_comes_and_goes(tmp_path, columns, scales, wrong):
    def kernel(x, s, y, z, rows, n, scaled):
        values = x[grid(0, n, rows, n)] * (s[0] if scaled and scales else np.float32(1))
        y[grid(0, n, rows, n)], z[np.arange(rows)] = values, values[:, :columns].sum(axis=1)

    source = "__kernel void k(float* x, float* s, float* y, float* z, int rows, int n, int scaled) {}"
    arguments = "input0, scale, output, output1, INPUT0_BATCH_NUM, INPUT0_FEATURE_NUM, SCALE_TERM"
    result = result_of(check_of(tmp_path, source, op=with_sums, arguments=arguments), kernel)
    assert [finding.marks.operand for finding in result.findings] == ([wrong] if wrong else []), result
    assert result.status == ("failed" if wrong else "passed")


@pytest.mark.parametrize("layouts", ["input0=bfyx output=bfyx", "input0=byxf output=yxfb"])
@pytest.mark.parametrize("seed", range(3))
def test_large_cases_step_along_every_pitch_that_can_be_large(tmp_path, monkeypatch, backends, layouts, seed):
    header = {"layouts": layouts, "tensor_views": "none"}
    (kernel,) = Check(path=write_kernel(tmp_path / "k.cl", RIGHT), header=header).kernels()
    generator, executor = Generator(CaseSpace(kernel)), Executor(kernel, backends)
    context = Context(generator, executor, SearchOptions(), str(seed), *[lambda *_: False] * 3, None)
    monkeypatch.setattr(growing, "is_quick", lambda *_: True)
    tensors = [each for plan in growing.by_sizes(context, 2**16) for each in plan.tensors.items()]
    stepped = {(name, a) for name, t in tensors for a, pitch in t.pitches.items() if pitch > 2**16 and t.sizes[a] > 1}
    assert stepped == {(name, axis) for name, layout in re.findall(r"(\w+)=(\w+)", layouts) for axis in layout[:-1]}
