import os

import pytest
from hypothesis import HealthCheck, settings

from pitchspec.harness.model import inputs

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# These kernels are the tests' data, most of them faulty, and not tests for the plugin to collect.
collect_ignore = ["cases", "kernels"]


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Tests share their builds, but neither read nor fill the user's cache."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PITCHSPEC_CACHE_DIR", str(shared / "cache"))
        patch.setenv("PITCHSPEC_DATA_DIR", os.environ.get("PITCHSPEC_DATA_DIR", str(shared / "data")))
        # Hundreds of processes start, and each would compile the package again where bytecode is turned off.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(autouse=True)
def _no_inputs_yet(monkeypatch):
    """A command that one test runs in this process must not protect the files of the next."""
    monkeypatch.setattr(inputs, "_watching", False)
    monkeypatch.setattr(inputs, "_read", set())


@pytest.fixture(scope="session")
def backends():
    from pitchspec.device.backends import Backends

    backends = Backends.for_device(None)
    yield backends
    backends.close()


@pytest.fixture
def copying_kernels(tmp_path, monkeypatch):
    """A working folder with right.cl, wrong.cl, crashing.cl and spinning.cl."""
    from running import CRASHING, RIGHT, SPINNING, WRONG, write_kernel

    monkeypatch.chdir(tmp_path)
    for name, body in {"right": RIGHT, "wrong": WRONG, "crashing": CRASHING, "spinning": SPINNING}.items():
        write_kernel(tmp_path / f"{name}.cl", body)
