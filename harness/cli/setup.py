"""`pitchspec setup`."""

from pitchspec.device.errors import CannotCheck
from pitchspec.device.system.machine import require_linux


def setup() -> None:
    """Install a current PoCL for pitchspec alone. It comes with an ICD loader and headers, and needs no root."""
    require_linux()
    import os
    from contextlib import suppress

    from pitchspec.device.runtimes import common_built_ins, installer, own_runtime
    from pitchspec.device.system.errand import run_apart
    from pitchspec.device.worker.backend import Worker

    chosen_elsewhere = [name for name in ("OCL_ICD_VENDORS", "PYOPENCL_CTX") if os.environ.pop(name, "")]

    def tested_label() -> str:
        if not common_built_ins.copies().is_dir():
            with suppress(CannotCheck):  # Builds are only slower without it.
                run_apart("the copy of the built-in functions", common_built_ins.make_copies)
        with Worker("setup", retest=True) as worker:
            worker.require_sound()
            return worker.device.label

    with installer.one_at_a_time():
        label = None
        if installer.is_current():
            with suppress(CannotCheck):  # A damaged one is installed afresh.
                label = tested_label()
        if label is None:
            print(f"installing {', '.join(installer.PACKAGES)} from conda-forge", flush=True)
            installer.install()
            label = tested_label()
    print(f"{label} is in {own_runtime.prefix()}, and passes its self-test")
    if chosen_elsewhere:
        print(f"it is not the default while {' or '.join(chosen_elsewhere)} is set")
    else:
        print("it is the default, unless there is a GPU")
