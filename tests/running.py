"""Small kernels, and the `pitchspec` command as a real process, for the tests of whole runs."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("pitchspec"))
CASE = "v1 reorder input0=f32:bfyx output=f32:bfyx b=1 f=1 y=1 x=3"

RIGHT = "output[to] = input[from];"
WRONG = "output[to] = x == 2 ? 100 : input[from];"
CRASHING = "output[to] = input[from + (1 << 22)];"
SPINNING = "while (x >= 0) ((volatile __global float*)output)[to] = input[from];"

_COPY = """// op: reorder
// layouts: input0=bfyx output=bfyx
// dtypes: input0=f32 output=f32
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
KERNEL(copy)(__global float* input, __global float* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    const int from = GET_DATA_INDEX(INPUT0, b, f, y, x), to = GET_DATA_INDEX(OUTPUT, b, f, y, x);
    BODY
}
"""


def write_kernel(path, body):
    """A copying kernel whose line 10 is `body`."""
    path.write_text(_COPY.replace("BODY", body))
    return path


def start(*words, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen([COMMAND, *map(str, words)], env=os.environ | (env or {}), **options)


def pitchspec(*words, **options):
    with start(*words, **options) as process:
        try:
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
    assert "Traceback" not in err, err
    return subprocess.CompletedProcess(words, process.returncode, out, err)


def statuses(path):
    return {result["name"]: result["status"] for result in json.loads(path.read_text())["results"]}
