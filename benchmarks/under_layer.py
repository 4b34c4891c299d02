"""Runs another program's `main` on ggml's stand-in device, and lists the kernels that it launches.

    python benchmarks/under_layer.py path/to/llama.cpp program.cpp [--dry] [ARGUMENT...]

It serves for llama.cpp's `tests/test-backend-ops.cpp`, and for `docs/findings/ggml.cpp`.
With `--dry` no launch is made.
"""

import ctypes
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from pitchspec.device.layer import hooks
from pitchspec.device.runtimes.native_code import built_once, compiled_layer, compiler, run_tool
from pitchspec.device.worker.backend import Worker
from pitchspec.harness.execute.execution import LaunchOptions
from pitchspec.harness.execute.launcher import Launcher
from pitchspec.harness.model.limitations import Limitations
from pitchspec.harness.subjects.libraries.ggml import LIBRARY
from pitchspec.harness.subjects.libraries.submissions import submission_of

NO_CASE = SimpleNamespace(values={"seed": 0, "build": "arguments"}, span=0)
"""As much of a plan as the launcher asks for."""


class Listener:
    def __init__(self, launcher, installation):
        self.launcher, self.installation, self.launched = launcher, installation, set()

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
            launch = self.launcher.submitted(NO_CASE, submission, LaunchOptions(guarded=False)).launch
            results = self.launcher.backend.launch(launch, 600).buffers[: len(enqueued.buffers)]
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
    with Worker("setup") as worker:
        host = SimpleNamespace(gpu=LIBRARY.stand_in, arithmetic=lambda device: None)
        launcher = None if "--dry" in arguments else Launcher(host, worker, Limitations())
        environment = dict(os.environ)
        hooks.install(compiled_layer(), LIBRARY.stand_in.all_answers(), Listener(launcher, installation))
        LIBRARY.open(installation)
        os.environ.clear()
        os.environ.update(environment)  # The worker must not get the layer.
        words = [source.stem.encode(), *(word.encode() for word in arguments if word != "--dry")]
        return ctypes.CDLL(program).main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
