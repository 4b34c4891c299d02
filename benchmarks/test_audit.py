"""Cases a second in `audit ggml`, beside ggml's own test-backend-ops on the same stand-in device.

Set LLAMA_CPP to a checkout. Each command runs twice, and the first run, which builds, is not counted.
"""

import json
import os
import re
import subprocess
import time

import pytest
from processes import PITCHSPEC, measured

OPS = ("mul", "scale", "rms_norm", "get_rows", "concat")


def test_cases_per_second(tmp_path, capsys):
    checkout = os.environ.get("LLAMA_CPP") or pytest.skip("LLAMA_CPP names no checkout")
    program = os.environ.get("TEST_BACKEND_OPS") or pytest.skip("TEST_BACKEND_OPS names no build of that program")
    theirs = [PITCHSPEC, "sanitize", "--", program]
    theirs += ["test", "-b", "GPUOpenCL", "-o", ",".join(OPS).upper()]
    ours = [PITCHSPEC, "audit", "ggml", checkout, *(f"--op={op}" for op in OPS), "--json", tmp_path / "report.json"]
    for _ in range(2):
        start = time.perf_counter()
        printed = subprocess.run(theirs, capture_output=True, text=True).stdout
        their_seconds = time.perf_counter() - start
        our_seconds, _ = measured(ours, statuses=(0, 1))
    their_cases = int(re.search(r"\d+/(\d+) tests passed", printed)[1])
    our_cases = sum(result["cases"] for result in json.loads((tmp_path / "report.json").read_text())["results"])
    with capsys.disabled():
        print(f"\naudit: {our_cases} cases in {our_seconds:.0f} s")
        print(f"test-backend-ops: {their_cases} cases in {their_seconds:.0f} s")
        print(f"ratio {our_cases / our_seconds / (their_cases / their_seconds):.2f}")
