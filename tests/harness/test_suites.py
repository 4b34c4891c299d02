"""The suites, at small effort. `pitchspec run` runs them in full."""

import dataclasses
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import EntryPoint

import pytest

from pitchspec import harness
from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.build import template
from pitchspec.device.errors import CannotCheck
from pitchspec.harness import suites as catalogue
from pitchspec.harness.api import run
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case
from pitchspec.harness.model.settings import Settings
from pitchspec.harness.ops import views
from pitchspec.harness.ops.standard import FAMILIES
from pitchspec.harness.runs.runner import Runner
from pitchspec.harness.suites import check_for_case, checks_for_problems, checks_in
from pitchspec.harness.suites.reorder import CONVERSIONS
from pitchspec.reference import HostTensor, PostOp
from pitchspec.reference.selection import Problem, parse_descriptor
from support import outside_vectors, vectors

pytestmark = pytest.mark.usefixtures("shared_workers")

SUITES = ["convolution", "index_select", "reorder", "resnet50", "layouts", "pitches", "1x1", "sse42", "standard"]


@pytest.fixture(scope="module")
def outcome():
    with Runner(Settings()) as runner:

        def results(checks):
            runner.report.results.clear()
            return runner.run(checks)

        yield results


@pytest.fixture(scope="module")
def checks():
    return {check.name: check for check in checks_in(SUITES, 0)}


def test_every_check_loads_and_takes_its_own_cases(checks):
    assert len(checks) == len(checks_in(SUITES, 0))
    for check in checks.values():
        (kernel,) = check.kernels()
        space = CaseSpace(kernel)
        assert all(space.read(case).work for case in [*check.cases[:4], *check.first_cases])


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.slow
def test_a_suite_passes_at_small_effort(outcome, suite):
    first, *_, last = checks_in([suite], 0)
    small = {"share": 0.004, "detectors": ["shapes"], "first_cases": ()}
    report = outcome([replace(check, cases=check.cases[2:4], **small) for check in (first, last)])
    assert [result.status for result in report.results] == ["passed", "passed"], report
    assert all(result.cases >= 2 for result in report.results)


def test_a_plain_run_leaves_out_no_conversion_and_no_family():
    usual = [kernel for check in checks_in((), 0) for kernel in check.kernels()]
    copies = [kernel.formats for kernel in usual if kernel.op.name == "reorder"]
    assert set(CONVERSIONS) <= {(formats["input0"].dtype, formats["output"].dtype) for formats in copies}
    names = [kernel.op.name for kernel in usual]
    assert [sum(op.name in names for op in family) for family in FAMILIES.values()] == [1] * 7
    assert len(checks_in(["all_ops"], 0)) == 63


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted({*KERNEL_FOLDER.glob("*.cl")} - {*KERNEL_FOLDER.glob("tuned_*")}), ids=lambda path: path.stem
)
def test_no_kernel_of_the_suites_breaks_a_rule(path):
    """The suites themselves run without the sanitizer."""
    own = next(check for check in checks_in(SUITES, 0) if check.path == path)
    report = harness.check(path, device="sanitizer", examples=30, **own.header)
    assert report.passed and all(result.sanitized for result in report.results), report


def layouts_of(seed, operand, word=""):
    named = (check for check in checks_in(["layouts"], seed) if word in check.name)
    return {kernel.layouts[operand].name for check in named for kernel in check.kernels()}


def test_layouts_goes_into_and_out_of_all_45():
    names = {case["layout"] for case in vectors("cldnn/layouts")}
    without_inverse = {name for name in names if "winograd" in name and "weights" in name}
    assert (len(names), len(without_inverse)) == (45, 5)
    assert names <= layouts_of(0, "output")
    assert names - without_inverse <= layouts_of(0, "input0")


def test_the_seed_draws_other_layouts_under_the_same_names():
    assert layouts_of(0, "input0", "drawn").isdisjoint(layouts_of(1, "input0", "drawn"))
    assert [check.name for check in checks_in(SUITES, 0)] == [check.name for check in checks_in(SUITES, 1)]


def with_index_function(monkeypatch, right, wrong):
    original = template.header
    assert original("layouts.h").count(right) == 1
    monkeypatch.setattr(template, "header", lambda name: original(name).replace(right, wrong))


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("bf_lyx_yx/unpack", "ly * T##_LY_PITCH + lx * T##_LX_PITCH", "(lx * T##_SIZE_LY + ly) * T##_LX_PITCH"),
        ("is_o_yx_isv32", "(i / 32 * outputs + o)", "(o * PITCHSPEC_CEIL(T##_IFM_NUM, 32) + i / 32)"),
    ],
)
def test_a_wrong_index_function_is_caught(outcome, checks, monkeypatch, name, right, wrong):
    with_index_function(monkeypatch, right, wrong)
    assert [finding.kind for finding in outcome([checks[f"layouts/{name}"]]).findings] in (
        ["wrong_value"],
        ["tail_overwritten"],
        ["unwritten"],
    )


def test_a_failing_case_replays(outcome, checks, monkeypatch):
    with monkeypatch.context() as patch:
        with_index_function(patch, "o % 4 * 8 + o % 32 / 4", "o % 32")
        (finding,) = outcome([checks["layouts/os_is_yx_isa8_osv8_isv4"]]).findings
        assert [again.message for again in run(case=finding.case).findings] == [finding.message]
    command = [sys.executable, "-c", "from pitchspec.harness.cli import main; main()", *shlex.split(finding.replay)[1:]]
    mended = subprocess.run(command, capture_output=True, text=True)
    assert mended.returncode == 0, mended.stdout + mended.stderr
    assert re.search(r"passed +layouts/os_is_yx_isa8_osv8_isv4\b.* 1 case", mended.stdout)


def test_a_case_of_a_drawn_layout_or_a_problem_finds_its_kernel():
    problem = parse_descriptor("g2ic16iw9oc16kw3").problem()
    for check in [*checks_for_problems([problem]), checks_in(["layouts"], 7)[-1]]:
        (kernel,) = check.kernels()
        space = CaseSpace(kernel)
        case = Case.parse(str(space.case(space.read([*check.cases, *check.first_cases][0]))))
        (again,) = check_for_case(case, 0).kernels()
        assert CaseSpace(again).names_variant(case)


def test_a_case_of_no_suite_is_refused():
    with pytest.raises(CannotCheck, match="problems/nothing"):
        check_for_case(Case.parse("v1 reorder kernel=problems/nothing/oiyx"), 0)


@pytest.mark.parametrize(
    ("name", "owner", "rule", "lax"),
    [
        ("reinterpret/bfyx/byxf", views, "reinterpretable", lambda a, b: a.span == b.span),
        ("flatten/bfyx", HostTensor, "_innermost_of_run", lambda self, axes: "x"),
        ("merge/yxio", views, "merges_bytewise", lambda part, count: True),
    ],
)
def test_a_lax_pitch_rule_is_caught(outcome, monkeypatch, name, owner, rule, lax):
    monkeypatch.setattr(owner, rule, lax)
    report = outcome([check for check in checks_in(["pitches"], 0) if check.name == f"pitches/{name}"])
    assert report.exit_status == 1, report


@pytest.mark.parametrize(
    ("descriptor", "names"),
    [
        ("mb1ic5ih14oc64kh1", ["convolution_1x1/os_iyx_osv64"]),
        ("mb1ic8ih7oc64kh1", ["convolution_1x1/os_iyx_osv16", "convolution_sse42/OIhw8i8o"]),
        ("mb1ic3ih9oc8kh3", ["convolution/oiyx", "convolution_sse42/Ohwi8o"]),
        ("g2ic6ih9oc16kh3", ["convolution/oiyx"]),
    ],
)
def test_a_problem_goes_to_the_kernels_that_take_it(descriptor, names):
    found = checks_for_problems([parse_descriptor(descriptor).problem()])
    assert [check.name for check in found] == [f"problems/{name}" for name in names]


def test_a_grouped_1d_problem_with_post_ops_passes(outcome):
    problem = parse_descriptor("g2ic16iw9oc16ow5kw3sw2pw1").problem()
    report = outcome(checks_for_problems([replace(problem, post_ops=(PostOp("sum"), PostOp("relu", alpha=0.5)))]))
    assert [(result.status, result.cases) for result in report.results] == [("passed", 2)] * 2, report


def test_an_installed_package_adds_a_suite(monkeypatch):
    points = [EntryPoint("Mine", "pitchspec.harness.suites.sse42:sse42", "pitchspec.suites")]
    monkeypatch.setattr(catalogue, "entry_points", lambda group: [point for point in points if point.group == group])
    assert [dataclasses.replace(check, suite="sse42") for check in checks_in(["mine"], 0)] == checks_in(["sse42"], 0)


@pytest.mark.slow
def test_real_layers_pass_through_the_kernel_that_selection_picks(outcome):
    problems = [
        Problem(
            groups=layer["g"],
            in_features=layer["ic"],
            out_features=layer["oc"],
            input=tuple(layer["in"]),
            kernel=tuple(layer["kernel"]),
            stride=tuple(layer["stride"]),
            dilation=tuple(gap + 1 for gap in layer["dilation"]),
            padding=tuple(zip(layer["pad_begin"], layer["pad_end"], strict=True)),
            bias=layer["bias"],
        )
        for layer in (case["problem"] for case in outside_vectors("kernels/layer_shapes"))
    ]
    selected = [check for check in checks_for_problems(problems) if "sse42" not in check.name]
    report = outcome(selected)
    assert {result.status for result in report.results} == {"passed"}, report
    assert sum(result.cases for result in report.results) == 2 * len(set(problems))
