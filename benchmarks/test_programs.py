"""`pitchspec sanitize` beside plain PoCL and Oclgrind, as whole processes with empty caches, and as its work grows.

Four kernels are llama.cpp's, from the checkout that LLAMA_CPP names. PoCL gets half and sub-groups emulated.
"""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import HERE, KERNELS, PITCHSPEC, empty_caches, launch_of, measured

from pitchspec.device.build.builder import Builder
from pitchspec.device.build.request import Request
from pitchspec.device.build.template import Template
from pitchspec.device.launch import Buffer, Local
from pitchspec.device.runtimes import own_runtime
from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.source.files import load_source
from pitchspec.device.worker.backend import Worker
from pitchspec.harness.api import Check
from pitchspec.harness.execute.execution import LaunchOptions
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.case import Case

OPTIONS = ("-cl-std=CL2.0",)
L, I, F = np.uint64, np.int32, np.float32  # noqa: E741


def data(count, dtype="f4"):
    return np.random.default_rng(0).integers(-3, 4, count).astype(dtype)


def add(rows=4096, n=512):
    shape = [*map(I, (n, rows, 1, 1)), *map(L, (4, 4 * n, 4 * n * rows, 4 * n * rows))]
    return "add", "kernel_add", [data(rows * n)] * 3, [0, L(0), 1, L(0), 2, L(0), *shape * 3], (64 * rows,), (64,)


def softmax(rows=2048, n=512):
    rest = (
        I(n),
        L(4 * n),
        L(0),
        L(0),
        I(1),
        I(1),
        L(2 * n),
        L(0),
        L(0),
        L(4 * n),
        L(0),
        L(0),
        *map(F, (1, 0, 1, 1)),
        I(1),
    )
    arrays, pointers = [data(rows * n), data(rows * n, "f2"), data(rows * n)], [0, L(0), 1, L(0), 0, L(0), 2, L(0)]
    return "softmax_f16", "kernel_soft_max_f16", arrays, [*pointers, *rest], (32 * rows,), (32,)


def mul_mv(rows=2048, n=512):
    first, second = [I(n), I(rows), I(1), L(2), L(2 * n), L(0), L(0)], [I(n), I(4), I(1), L(2), L(2 * n), L(0), L(0)]
    arguments = [0, L(0), 1, L(0), 2, L(0), *first, *second, *map(I, (rows, 4, 1, 1))]
    arrays = [data(rows * n, "f2"), data(4 * n, "f2"), data(4 * rows)]
    return "mul_mv_f16_f16", "kernel_mul_mat_f16_f16", arrays, arguments, (32 * rows,), (32,)


def mul_mm(n=256):
    arguments = [0, L(0), 1, L(0), 2, L(0), *map(I, (n, n, 1, n, 1, n, n, n, n * n, n * n, n * n, 1, 1))]
    grid = (128 * n // 64, n // 64), (128, 1)
    return "mul_mm_f32_f32_l4_lm", "kernel_mul_mm_f32_f32_l4_lm", [data(n * n)] * 3, arguments, *grid


def of_llama(described, backend):
    name, entry, arrays, arguments, *grid = described()
    checkout = os.environ.get("LLAMA_CPP") or pytest.skip("LLAMA_CPP names no checkout")
    path = Path(checkout, f"ggml/src/ggml-opencl/kernels/{name}.cl")
    template = Template(load_source([(path, path.read_text())]), helpers=False, loose_vectors=True)
    build = Builder(backend, template, OPTIONS, entry).get(Request({}, grid[1], compile_all=True, usual_lanes=32))
    buffers = list(map(Buffer, arrays))
    return buffers, build.calls({}, buffers, arguments, *grid)


def convolution(backend):
    (kernel,) = Check(path=KERNELS / "first/k01.cl").kernels()
    sizes = "b=1 i=16 o=16 y=64 x=64 filter_y=3 filter_x=3 build=constants"
    plan = CaseSpace(kernel).read(Case.parse(f"v1 convolution {sizes}"))
    _, launch = launch_of(kernel, plan, backend, LaunchOptions(guarded=False))
    return launch.buffers, launch.calls


def host(described, backend, repeats, word, file):
    with backend:
        buffers, calls = convolution(backend) if described is convolution else of_llama(described, backend)
    plain = [
        (
            call.program.text,
            call.program.options,
            call.entry,
            [(*a,) if isinstance(a, Local) else a for a in call.arguments],
            *call[3:5],
        )
        for call in calls
    ]
    file.write_bytes(pickle.dumps(([buffer.data for buffer in buffers], plain)))
    return [sys.executable, HERE / "launching_host.py", file, str(repeats), word]


def sanitized(described, repeats, folder):
    command = [PITCHSPEC, "sanitize", "--", *host(described, Sanitizer(), repeats, "", folder / "ours")]
    return measured(command, **empty_caches(folder / "ours.cache"))[0]


@pytest.mark.parametrize("described", [add, softmax, mul_mv, mul_mm, convolution])
def test_beside_pocl(described, tmp_path, capsys, repeats=50):
    one_thread = {
        "POCL_MAX_PTHREAD_COUNT": "1",
        "POCL_CPU_MAX_CU_COUNT": "1",
        "OCL_ICD_VENDORS": str(own_runtime.icd_file()),
    }
    command = host(described, Worker("setup"), repeats, "Portable", tmp_path / "theirs")
    theirs, ours = measured(command, **one_thread, **empty_caches(tmp_path))[0], sanitized(described, repeats, tmp_path)
    with capsys.disabled():
        print(f"\n{described.__name__}: {ours:.1f} s, PoCL {theirs:.1f} s, {ours / theirs:.1f} times as long")


@pytest.mark.parametrize(("described", "repeats"), [(add, 1), (mul_mm, 1), (convolution, 1)])
def test_beside_oclgrind(described, repeats, tmp_path, capsys):
    """Oclgrind has no half, so it cannot run the other two."""
    checks = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNINITIALIZED": "1"}
    command = host(described, Sanitizer(), repeats, "Oclgrind", tmp_path / "theirs")
    theirs, ours = measured(command, **checks, **empty_caches(tmp_path))[0], sanitized(described, repeats, tmp_path)
    with capsys.disabled():
        print(f"\n{described.__name__}: {ours:.1f} s, Oclgrind {theirs:.0f} s, {theirs / ours:.0f} times as fast")


@pytest.mark.parametrize(
    ("launches", "elements", "items"),
    [(1000, 64, 64), (10_000, 64, 64), (10_000, 2**27, 64), (1, 2**25, 2**25), (1, 2**27, 2**27)],
)
def test_as_the_work_grows(launches, elements, items, tmp_path, capsys):
    text = "kernel void k(global const float* x, global float* y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"
    arrays = [np.ones(elements, "f4"), np.zeros(elements, "f4")]
    (file := tmp_path / "launch").write_bytes(pickle.dumps((arrays, [(text, (), "k", [0, 1], (items,), (64,))])))
    command = [PITCHSPEC, "sanitize", "--", sys.executable, HERE / "launching_host.py", file, str(launches), ""]
    seconds, (_, held) = measured(command, weigh=True)
    file.unlink()
    with capsys.disabled():
        print(f"\n{launches} launches of {items} on {8 * elements >> 20} MiB: {seconds:.1f} s, {held / 2**20:.0f} MiB")
