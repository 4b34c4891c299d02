"""Runs another program's `main` on ggml's stand-in device, and lists the kernels that it launches.

    python benchmarks/under_layer.py path/to/llama.cpp program.cpp [--dry | --coverage] [ARGUMENT...]

It serves for llama.cpp's `tests/test-backend-ops.cpp`, and for `docs/findings/ggml.cpp`.
With `--dry` no launch is made. With `--coverage` the sanitizer makes them, and the branches of each file are counted.
A launch then ends at the sanitizer's limit on work, so its results may be wrong.
"""

import ctypes
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from pitchspec.device.layer import hooks
from pitchspec.device.runtimes.native_code import built_once, compiled_layer, compiler, run_tool
from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.worker.backend import Worker
from pitchspec.harness.execute.execution import Covered, LaunchOptions
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.execute.sanitizing import MAX_WORK
from pitchspec.harness.model.file_coverage import branch_counts, shares
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.search.lines import Lines
from pitchspec.harness.subjects.libraries.ggml import LIBRARY
from pitchspec.harness.subjects.libraries.submissions import submission_of

NO_CASE = SimpleNamespace(values={"seed": 0, "build": "arguments"}, span=0)
"""As much of a plan as the launcher asks for."""


class Listener:
    def __init__(self, launcher, installation):
        self.launcher, self.installation, self.launched = launcher, installation, set()
        self.lines = Lines()

    def accepts(self, text, options):
        return True

    def kernel_names(self, text, options):
        return []

    def created(self, text, entry):
        pass

    def launch(self, enqueued):
        if enqueued.entry not in self.launched:
            self.launched.add(enqueued.entry)
            print(f"launched {enqueued.entry}", file=sys.stderr, flush=True)
        if self.launcher:
            submission = submission_of(enqueued, LIBRARY, self.installation)
            submitted = self.launcher.submitted(NO_CASE, submission, LaunchOptions(guarded=False, max_work=MAX_WORK))
            outcome = self.launcher.backend.launch(submitted.launch, 600)
            covered = [Covered(submission.launches[0][0], submitted.builds[0], each) for each in outcome.coverage]
            self.lines.add(SimpleNamespace(covered=covered))
            results = outcome.buffers[: len(enqueued.buffers)]
            pairs = [(old, new) for old, new in zip(enqueued.buffers, results, strict=True) if new is not None]
            for old, new, changed in [(old, new, old != new) for old, new in pairs]:
                np.copyto(old, new, where=changed)


def main(checkout, source, *arguments):
    installation, source = LIBRARY.install(Path(checkout)), Path(source).resolve()

    def build(folder):
        includes = "-I", installation.kernels.parents[2] / "include", "-I", installation.kernels.parents[1]
        run_tool(
            source.name, compiler("CXX"), "-std=c++17", "-shared", "-fPIC", *includes, source, "-o", folder / "main.so"
        )

    program = built_once(source.stem, [source.read_bytes(), installation.version.encode()], build) / "main.so"
    with Sanitizer() if "--coverage" in arguments else Worker("setup") as worker:
        host = SimpleNamespace(gpu=LIBRARY.stand_in, arithmetic=lambda device: None)
        launcher = None if "--dry" in arguments else Launcher(host, worker, Limitations())
        environment = dict(os.environ)
        listener = Listener(launcher, installation)
        hooks.install(compiled_layer(), LIBRARY.stand_in.all_answers(), listener)
        LIBRARY.open(installation)
        os.environ.clear()
        os.environ.update(environment)  # The worker must not get the layer.
        words = [source.stem.encode(), *(word.encode() for word in arguments if word not in ("--dry", "--coverage"))]
        status = ctypes.CDLL(program).main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words))
    files = listener.lines.files(folds_sizes=False)
    for file in files:
        print(f"{file.name}: {sum(map(bool, branch_counts(file)))} of {len(branch_counts(file))} branches")
    print(shares(files))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
