"""Checks that see inside what has no op, and inside a function."""

import subprocess
import sys

import pytest

from pitchspec.harness import check

NO_OP = """// op: none
// operand_shapes: input0=(rows, cols), input1=(rows) < cols, output=(rows)
// arguments: input0, input1, output, rows, cols
// global_size: align(rows, 16)
kernel void k(global const float* x, global const int* at, global float* y, int rows, int cols) {
    int i = get_global_id(0);
    float s;
    if (i < rows) { BODY }
}"""
FUNCTION = """
import numpy as np, pyopencl as cl
from pitchspec.harness import check

queue = cl.CommandQueue(context := cl.create_some_context(False))
for unused in ("0", "x[i + 1] * 0 > 1"):
    text = "kernel void k(global float* x, global float* y) {int i = get_global_id(0); y[i] = -x[i]; if (%s) *y = 0;}"
    program = cl.Program(context, text % unused).build()

    def neg(x):
        y = np.empty(x.shape, x.dtype)
        given = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ascontiguousarray(a)) for a in (x, y)]
        cl.Kernel(program, "k")(queue, (x.size,), None, *given)
        cl.enqueue_copy(queue, y, given[1])
        return y

    (result,) = check(neg, op="neg", examples=20).results
    print(result.status, result.sanitized == result.cases, *(each.kind for each in result.findings), result.reason)
"""


@pytest.mark.usefixtures("shared_workers")
@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("y[i] = 42 * x[i * cols + at[i]];", []),
        ("y[i] = x[i * cols + at[i] + 1];", ["invalid_read"]),
        ("if (cols != 3) s = 0; y[i] = s;", ["uninitialised_value"]),
    ],
)
def test_a_kernel_with_no_op_is_held_to_the_rules(body, kinds, tmp_path):
    (file := tmp_path / "k.cl").write_text(NO_OP.replace("BODY", body))
    report = check(file, examples=100)
    assert [each.kind for each in report.findings] == kinds and report.exit_status == len(kinds)


@pytest.mark.parametrize("kept", ["program", "kernel"])
def test_the_sanitizer_sees_a_functions_launches(kept):
    """With some drivers, the second run gets its programs from pyopencl's cache of binaries."""
    script = FUNCTION
    if kept == "kernel":
        script = script.replace(".build()", ".build().k").replace('cl.Kernel(program, "k")', "program")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert [line.split() for line in done.stdout.splitlines()] == [
        ["passed", "True"],
        ["failed", "True", "invalid_read"],
    ], done
