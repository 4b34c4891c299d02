"""Scores `audit ggml`, or ggml's own test-backend-ops, on the real fixes in real_fixes.toml.

    python benchmarks/real_fixes.py FOLDER [--peer] [PULL_REQUEST...]

FOLDER keeps the releases of llama-cpp-python, and each command's output, so that a run can be taken up again.
A bug counts as found if a case fails on the last release before its fix, and passes on the first after it.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from processes import HERE, PITCHSPEC

from pitchspec.harness.subjects.libraries.ggml.build import install

PACKAGE = "llama-cpp-python"
OTHER_BUG = "found, but its case meets another bug in the later release"


def checkout(folder, release):
    source = folder / f"llama_cpp_python-{release}"
    if not source.exists():
        download = ["pip", "download", "-q", "--no-deps", "--no-binary", PACKAGE, "-d", folder, f"{PACKAGE}=={release}"]
        subprocess.run([sys.executable, "-m", *download], check=True)
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return source / "vendor/llama.cpp"


def kept(folder, *command):
    """Names the file for a command's output."""
    (folder / "output").mkdir(exist_ok=True)
    return folder / "output" / hashlib.sha256(repr(command).encode()).hexdigest()[:16]


def audited(folder, release, *flags):
    """Gives the report's results."""
    if not (report := kept(folder, release, *flags)).exists():
        command = PITCHSPEC, "audit", "ggml", checkout(folder, release), *flags, "--json", report.with_suffix(".json")
        with tempfile.TemporaryDirectory() as place:  # The failing cases of earlier runs are kept by folder.
            subprocess.run(command, capture_output=True, cwd=place)
        report.with_suffix(".json").rename(report)
    return json.loads(report.read_text())["results"]


def gpu_of(fix):
    return found[1] if (found := re.search(r"--gpu (\S+)", fix["audit"])) else "intel"


def found_by_audit(folder, fix):
    """A case that the later release declines has passed: that is how some bugs were fixed."""
    (before, after), outcome = fix["releases"], ("missed", "")
    findings = [each for result in audited(folder, before, *fix["audit"].split()) for each in result["findings"]]
    for finding in (each for each in findings if re.search(fix["sign"], json.dumps(each))):
        results = audited(folder, after, "--gpu", gpu_of(fix), "--case", finding["case"])
        if results and all(each["status"] == "passed" or "does not support" in each["reason"] for each in results):
            return "found", finding["case"]
        later = [(each["kind"], each["kernels"]) for result in results for each in result["findings"]]
        if later and (finding["kind"], finding["kernels"]) not in later:
            outcome = OTHER_BUG, finding["case"]
    return outcome


def tested(folder, release, fix):
    """Gives the tests that fail. The program runs on the stand-in, and only its own verdicts count."""
    source, gpu = checkout(folder, release), gpu_of(fix)
    if not (output := kept(folder, release, gpu, fix["tests"])).exists():
        built, objects = install(source, gpu != "intel"), kept(folder, release).with_suffix(".o")
        if not objects.exists():
            includes = f"-I{source}/ggml/include", f"-I{source}/ggml/src"
            subprocess.run(["c++", "-c", source / "tests/test-backend-ops.cpp", *includes, "-o", objects], check=True)
        program, libraries = output.with_suffix(".program"), built.location.glob("libggml*.so")
        subprocess.run(["c++", objects, *libraries, "-Wl,--allow-shlib-undefined", "-o", program], check=True)
        command = (
            PITCHSPEC,
            "sanitize",
            "--gpu",
            gpu,
            "--",
            "stdbuf",
            "-oL",
            program,
            "test",
            *shlex.split(fix["tests"]),
        )
        own = {"LD_LIBRARY_PATH": str(built.location), "GGML_OPENCL_KERNEL_CACHE_DIR": "0", "GGML_NO_BACKTRACE": "1"}
        done = subprocess.run(command, cwd=built.kernels, env=os.environ | own, capture_output=True)
        output.write_bytes(done.stdout + done.stderr)
    if "kernel compile error" in (text := output.read_text(errors="replace")):
        return None  # It builds all its programs first, and some call built-in functions that only Qualcomm has.
    failed = set(re.findall(r"  (\w+\(\S*\)): .*FAIL", text))
    return failed if "backends passed" in text else failed | {"an abort"}


def found_by_peer(folder, fix):
    before, after = fix["releases"]
    if (failed := tested(folder, before, fix)) is None:
        return "could not start", ""
    mended = failed and failed - (tested(folder, after, fix) or set())
    return ("found", min(mended)) if mended else ("missed", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--peer", action="store_true", help="score test-backend-ops")
    parser.add_argument("only", nargs="*", metavar="PULL_REQUEST")
    given = parser.parse_intermixed_args()
    fixes = tomllib.loads((HERE / "real_fixes.toml").read_text())
    outcomes = Counter()
    for number in given.only or fixes:
        outcome, case = (found_by_peer if given.peer else found_by_audit)(given.folder, fixes[number])
        outcomes[outcome] += 1
        print(f"{number} {outcome}: {fixes[number]['bug']}", f"\n    {case}" * bool(case), flush=True)
    print(f"of {outcomes.total()}:", "; ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))


if __name__ == "__main__":
    main()
