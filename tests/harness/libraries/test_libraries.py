"""The built-in libraries: their declarations, and a few ops of each through the real host."""

import ctypes.util
import dataclasses
import importlib.util
import itertools
import math
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from pitchspec.harness import Declined, Installation, audit
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.host import Chosen
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.search.steering import Steering
from pitchspec.harness.subjects.libraries import find_library
from pitchspec.harness.subjects.libraries.openvino import others, random_chains, vision
from pitchspec.harness.subjects.libraries.process import Installed, process_of
from pitchspec.harness.subjects.libraries.subject import library_subjects
from pitchspec.reference.blocks import BLOCK_FORMATS
from running import pitchspec
from support import ROOT

real_host = pytest.mark.usefixtures("layered_runtime", "shared_workers")


@pytest.mark.parametrize(("name", "gpu"), [("ggml", None), ("ggml", "adreno"), ("openvino", None), ("clblast", None)])
def test_each_variant_has_a_name_a_case_line_and_a_traced_result_of_its_own(name, gpu):
    installed, routines = Installed(name, Installation(""), gpu), find_library(name).routines
    subjects = [each for op in dict.fromkeys(r.name for r in routines) for each in library_subjects(installed, op)]
    spaces = [CaseSpace(subject) for subject in subjects]
    assert max(Counter(subject.name for subject in subjects).values()) == 1
    for space in spaces:
        plan = next(Generator(space).plans("any", [2000]))
        assert [other.subject.name for other in spaces if other.names_variant(space.case(plan))] == [space.subject.name]
        for expected in Workload(plan, space.subject.arithmetic(True)).expected.values():
            assert not expected.untraced and (expected.value < np.inf).all(), space.subject.name


@pytest.mark.parametrize("name", ["ggml", "openvino", "clblast"])
def test_a_size_of_0_gives_a_case_or_none(name):
    installed, routines, empty = Installed(name, Installation("")), find_library(name).routines, []
    for op in dict.fromkeys(routine.name for routine in routines):
        for space in map(CaseSpace, library_subjects(installed, op)):
            for plan in itertools.islice(Generator(space).plans("any", [300]), 3):
                empty += filter(None, (space.valid({**plan.values, key: 0}) for key in space.sizes))
    assert any(plan.first_output.count == 0 for plan in empty)


@pytest.mark.slow
@real_host
def test_ggml(llama_cpp, tmp_path):
    shutil.copytree(llama_cpp / "ggml", tmp_path / "ggml")
    before = sorted(tmp_path.rglob("*"))
    report = audit("ggml", tmp_path, op=["softmax", "gather", "tanh", "sub"])
    kinds = {result.name: {finding.kind for finding in result.findings} for result in report.results}
    assert kinds == {
        "ggml soft_max": {"misaligned"},
        "ggml get_rows": set(),
        "ggml tanh": kinds["ggml tanh"] & {"misaligned"},
        "ggml sub": {"misaligned", "wrong_value", "crash"},
    }, report
    wrong = [finding for finding in report.findings if finding.kind == "wrong_value"]
    assert {kernel for finding in wrong for kernel in finding.kernels} == {"kernel_sub_row", "kernel_sub_row_f16"}
    terms = {"in ggml's terms: t2 = ggml_sub(t0, t1)", "t1 is input1: f32, ne = [4, 1, 1, 1], nb = [4, 16, 16, 16]"}
    assert any(terms <= set(finding.diagnosis) for finding in wrong), report
    assert sorted(tmp_path.rglob("*")) == before and "kernel_add" in report.unreached

    shutil.copytree(tmp_path / "ggml", tmp_path / "edited/ggml")
    path = tmp_path / "edited/ggml/src/ggml-opencl/kernels/tanh.cl"
    path.write_text(path.read_text().replace("i2*nb02", "i2*nb2"))
    findings = audit("ggml", tmp_path / "edited", op="tanh", kernel="kernel_tanh_f32_nc", examples=100).findings
    assert {(finding.kind, *finding.kernels) for finding in findings} == {("wrong_value", "kernel_tanh_f32_nc")}

    # This writes into the room by which ggml rounds a buffer up, where the sanitizer alone sees nothing wrong.
    path = path.with_name("argsort.cl")
    path.write_text(path.read_text().replace("if (col < ne00) {", "if (col < ne00_pad) {"))
    assert [each.kind for each in audit("ggml", tmp_path / "edited", case="v1 argsort x=3").findings] == [
        "write_outside"
    ]


@pytest.mark.slow
@real_host
def test_a_kernel_that_pocl_miscompiles_is_checked_with_its_other_compiler(llama_cpp):
    (result,) = audit("ggml", llama_cpp, case="v1 lightning_indexer input1=f32:bfyx").results
    assert result.status == "passed" and not any(line.startswith("sanitizer_only") for line in result.limitations)


@pytest.mark.slow
@real_host
def test_each_op_that_ggml_runs_has_a_routine(llama_cpp):
    built = find_library("ggml").install(llama_cpp)
    assert process_of(Installed("ggml", built)).lacking() == ()
    script = (
        "import sys, pathlib; from pitchspec.harness import Installation\n"
        "from pitchspec.harness.subjects.libraries.ggml import graph, survey\n"
        "print(*survey.ops_besides((), graph.open_opencl(Installation('', *map(pathlib.Path, sys.argv[1:])))))"
    )
    runs = pitchspec("sanitize", "--", sys.executable, "-c", script, built.location, built.kernels).stdout.split()
    assert {"add", "tanh", "swiglu", "top_k_mask"} <= set(runs) and not {"out_prod", "view"} & set(runs)


@pytest.mark.slow
@real_host
def test_ggml_as_on_an_adreno(llama_cpp, tmp_path):
    def run(case):
        return pitchspec("audit", "ggml", tmp_path, "--gpu", "adreno", "--case", f"v1 {case} data=reals")

    shutil.copytree(llama_cpp / "ggml", tmp_path / "ggml")
    experts = "mul_mat_experts input0=q4_0:bfyx"
    # The first reads a table that a launch fills at the start, and the second keeps bits in an image of halves.
    for case in (*(f"mul_mat_large input0={rest}" for rest in ("iq2_xxs:bfyx", "q5_k:bfyx", "q4_0:bfyx n=8")), experts):
        assert (done := run(case)).returncode == 0, done.stdout

    path = tmp_path / "ggml/src/ggml-opencl/kernels/gemv_moe_q4_0_f32_ns.cl"
    path.write_text(path.read_text().replace("(offset + 7)", "(offset + 6)"))
    assert (done := run(experts)).returncode == 1 and "wrong_value" in done.stdout

    assert run("mul_mat_large input0=q5_k:bfyx m=262144 k=5376 launch=dry").returncode == 0  # The host has a way round.
    assert run("soft_max kernel=soft_max y=0").returncode == 0  # It rightly launches nothing.

    attention = (
        "flash_attn_cache kernel=flash_attn_ext.cache input1=q8_0:bfyx input2=q8_0:bfyx keys=64 masked=1 sinks=1"
    )
    assert (done := run(attention)).returncode == 0, done.stdout
    for kernels in path.parent.glob("flash_attn*.cl"):
        kernels.write_text(kernels.read_text().replace("sinks_ptr[head_idx]", "(sinks_ptr[head_idx] + 1)"))
    assert (done := run(attention)).returncode == 1 and "wrong_value" in done.stdout

    # This kernel's lanes must run in step.
    assert (done := run(f"{experts} tokens=17")).returncode == 0 and "races with a read" in done.stdout
    path = path.with_name("gemm_moe_q4_0_f32_ns.cl")
    path.write_text(path.read_text().replace("reg_c.lo.hi, 8)", "reg_c.lo.hi, 0)"))
    assert (done := run(f"{experts} tokens=17")).returncode == 1 and "wrong_value" in done.stdout


@pytest.mark.slow
@real_host
@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("tiled_sub kernel=sub input0=f32:bfyx x=4 tiles_x=2", 1, "WRONG"),
        ("experts_sum m=4 tokens=2 biased=1", 0, "RIGHT"),
        ("set_blocks input1=i32:bfyx input2=q8_0:bfyx x=64 n=2 spare=1 cached=1 data=reals", 0, "RIGHT"),
        ("rope input0=f16:bfyx pairs=3 tokens=2 heads=2 input0.lower.y=1 input0.offset=4", 0, "RIGHT"),
    ],
)
def test_a_ggml_case_as_a_program_of_its_own(llama_cpp, tmp_path, case, status, words):
    source, built = tmp_path / "case.c", find_library("ggml").install(llama_cpp)
    assert pitchspec("export", "ggml", llama_cpp, "--api", "--case", f"v1 {case}", "-o", source).returncode == 0
    libraries = (
        f"-L{built.location}",
        f"-Wl,-rpath,{built.location}",
        "-lggml-base",
        "-lggml-cpu",
        "-lggml-opencl",
        "-lm",
    )
    command = "cc", "-Wall", "-Werror", source, f"-I{llama_cpp}/ggml/include", *libraries, "-o", tmp_path / "case"
    subprocess.run([*command, "-Wl,--allow-shlib-undefined"], check=True)
    done = pitchspec("sanitize", "--", tmp_path / "case", cwd=built.kernels, env={"GGML_OPENCL_KERNEL_CACHE_DIR": "0"})
    assert done.returncode == status and words in done.stdout, done.stderr


@pytest.mark.slow
@real_host
@pytest.mark.skipif(not importlib.util.find_spec("openvino"), reason="the extra `openvino` is not installed")
def test_openvino():
    assert audit("openvino", op=["gather", "max_pool"], examples=100)
    k3 = "v1 pointwise_conv kernel=conv.pointwise input0=f32:bfyx f=2 filters=64 side=7"
    (finding,) = audit("openvino", case=k3).findings
    assert finding.kind == "invalid_read" and "convolution_gpu_bfyx_1x1_opt" in finding.kernels
    miscompiled_unless_unrolled = "v1 mat_mul kernel=mat_mul input0=f32:bfyx k=2 f=2"
    assert [result.status for result in audit("openvino", case=miscompiled_unless_unrolled).results] == ["passed"]


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("openvino"), reason="the extra `openvino` is not installed")
@pytest.mark.usefixtures("layered_runtime")
def test_the_own_ops_and_chains_of_openvino_agree_with_its_cpu_plugin(backends):
    installed = Installed("openvino", find_library("openvino").install(None))
    for name in dict.fromkeys(
        routine.name for routine in (*others.ROUTINES, *vision.ROUTINES, *random_chains.ROUTINES)
    ):
        space = CaseSpace(subject := next(library_subjects(installed, name)))
        peer = Launcher(subject.host(Limitations()).peer, backends.main, Limitations())
        for plan in itertools.islice(Generator(space).plans("peer", [2000]), 40 if "chain" in name else 4):
            run = peer.execute(plan.with_settings(data="integers"), 10)
            assert not run.fault and not any(each.untraced for each in run.workload.expected.values()), space.case(plan)


PLAIN = Chosen(frozenset(), "")


def choosing(route):
    return SimpleNamespace(route=route, probes=600, compiles_sizes=False)


def test_a_focus_reaches_a_kernel_that_only_a_long_row_launches():
    def route(plan):
        return dict.fromkeys(["scan", "carry"] if plan.values["x"] > 256 else ["scan"], PLAIN)

    (cumsum,) = library_subjects(Installed("ggml", Installation("")), "cumsum")
    assert Steering(Generator(CaseSpace(cumsum)), choosing(route), lambda name, _: name == "carry", math.inf).explore()


def test_each_set_of_build_options_of_a_kernel_gets_its_turn():
    def route(plan):
        return {"scan": Chosen(frozenset(), "-DWIDE" if plan.values["x"] % 64 == 0 else "")}

    (cumsum,) = library_subjects(Installed("ggml", Installation("")), "cumsum")
    generator = Generator(CaseSpace(cumsum))
    steering = Steering(generator, choosing(route), None, math.inf)
    steering.explore()
    plans = itertools.islice(steering.steered(generator.plans("any", [2000]), False), 40)
    assert Counter(plan.values["x"] % 64 == 0 for plan in plans) == {True: 20, False: 20}


def test_a_host_that_gets_few_shapes_gets_one_with_no_size_of_1():
    (cumsum,) = library_subjects(Installed("ggml", Installation("")), "cumsum")
    generator = Generator(CaseSpace(cumsum))
    steering = Steering(generator, choosing(lambda plan: {"scan": PLAIN}), None, 1)
    steering.explore()
    plans = list(itertools.islice(steering.steered(generator.plans("any", [2000]), False), 10))
    shapes = Counter(tuple(plan.values[key] for key in "bfyx") for plan in plans)
    assert len(shapes) == 2 and shapes[1, 1, 1, 1] >= 4 and min(max(shapes)) > 1 and shapes[max(shapes)] >= 4


def test_a_focus_leaves_out_a_chain_that_the_host_does_not_fuse():
    def route(plan):
        return dict.fromkeys(["fused"] if plan.values["x"] % 2 else ["norm", "mul"], PLAIN)

    (chain,) = library_subjects(Installed("ggml", Installation("")), "rms_norm_mul")
    for wanted, is_taken in (("fused", True), ("mul", False)):
        steering = Steering(
            Generator(CaseSpace(chain)), choosing(route), lambda name, _, wanted=wanted: name == wanted, math.inf
        )
        assert (steering.explore(), steering.reachable) == (is_taken, {"fused": PLAIN})


@pytest.mark.slow
@real_host
@pytest.mark.skipif(not ctypes.util.find_library("clblast"), reason="libclblast is not installed")
def test_clblast():
    report = audit("clblast", op=["axpy", "Sscal", "gemm"], examples=200)
    assert report and {result.op for result in report.results} == {"gemm", "scal", "axpy"}, report
    assert {"XgemmDirectNN", "XgemmDirectTT"} <= set(report.results[0].kernels)


@pytest.mark.slow
@pytest.mark.usefixtures("layered_runtime")
@pytest.mark.rule("library.formula")
def test_each_mapping_agrees_with_the_cpu_backend_of_ggml(llama_cpp, backends):
    library, wrong, unjudged, seen = find_library("ggml"), {}, [], set()
    names, installation = dict.fromkeys(routine.name for routine in library.routines), library.install(llama_cpp)
    for gpu, name in itertools.product((None, "adreno"), names):
        for subject in library_subjects(Installed("ggml", installation, gpu), name):
            if subject.name in seen:
                continue
            seen.add(subject.name)
            # It rounds the other factor of a quantised product to 8 bits, and has tables of halves for GELU.
            if (subject.formats["input0"].dtype in BLOCK_FORMATS and name != "get_rows") or name.startswith(
                ("gelu", "geglu")
            ):
                subject = dataclasses.replace(subject, tolerance=1000)
            space, judged = CaseSpace(subject), 0
            peer = Launcher((host := subject.host(Limitations())).peer, backends.main, Limitations())
            data = "integers" if "integers" in subject.data else subject.data[0]
            for plan in itertools.islice(Generator(space).plans("peer", [2000], unpadded=1), 2 if gpu else 8):
                with suppress(Declined):
                    fault = peer.execute(plan.with_settings(data=data), 10).fault
                    # It asserts what it does not take. Nothing could judge the views of such a call, if it were made.
                    is_refused = fault and fault.kind == "crash" and not host.route(plan)
                    judged += not is_refused
                    if fault and not is_refused:
                        wrong[subject.name] = f"{space.case(plan)}: {fault.message}"
            unjudged += [] if judged else [subject.name]
    wrong.pop("ggml conv_2d[f16,f16,f16]")  # It stores f32, whatever the output's type.
    assert not wrong, "\n".join(wrong.values())
    assert not unjudged


@pytest.mark.slow
@pytest.mark.usefixtures("layered_runtime")
def test_a_file_adds_a_routine_to_ggml(llama_cpp):
    (result,) = audit(ROOT / "examples/libraries/ggml_cube.py", llama_cpp, op="cube", examples=100).results
    assert result.name == "ggml cube" and result.status == "passed" and "kernel_mul" in result.kernels, result


@pytest.mark.slow
@real_host
def test_since_follows_an_edit_of_ggmls_host_to_the_calls_that_run_it(llama_cpp, tmp_path):
    shutil.copytree(llama_cpp / "ggml", tmp_path / "ggml")
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "A release"]):
        subprocess.run([*git, *words], check=True)
    host = tmp_path / "ggml/src/ggml-opencl/ggml-opencl.cpp"
    text = host.read_text()
    for name, old, new in (("tanh", "+ src0->view_offs", ""), ("sigmoid", "UNUSED(src1);", "return;")):
        before, head, rest = text.partition(f"\nstatic void ggml_cl_{name}(")
        text = before + head + rest.replace(old, new, 1)
    host.write_text(text)
    report = audit("ggml", tmp_path, since="HEAD", op=["tanh", "sigmoid", "get_rows"])
    kinds = {result.name: {finding.kind for finding in result.findings} for result in report.results}
    assert kinds.keys() == {"ggml tanh", "ggml sigmoid"}, report
    assert "wrong_value" in kinds["ggml tanh"] and "unwritten" in kinds["ggml sigmoid"], report
