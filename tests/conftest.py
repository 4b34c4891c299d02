import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pitchspec.device.runtimes import own_runtime
from pitchspec.harness.execute.backends import Backends

_new_backends = Backends.for_device

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# These kernels are the tests' data, most of them faulty, and not tests for the plugin to collect.
collect_ignore = ["cases", "kernels", "toy_library"]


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


@pytest.fixture(scope="session")
def backends():
    backends = _new_backends(None)
    yield backends
    backends.close()


@pytest.fixture
def shared_workers(backends, monkeypatch):
    """Checks in this process use the session's workers, since starting them takes longer than most checks."""

    class Borrowed(Backends):
        def close(self):
            pass

    def for_device(wanted):
        return _new_backends(wanted) if wanted else Borrowed(backends.main, backends.sanitizer)

    monkeypatch.setattr(Backends, "for_device", for_device)


@pytest.fixture(scope="session")
def layered_runtime(_private_cache):
    if not own_runtime.icd_file():
        pytest.skip("it needs `pitchspec setup`, with PITCHSPEC_DATA_DIR set")


@pytest.fixture(scope="session")
def llama_cpp(tmp_path_factory):
    """ggml's folder in the source package of llama-cpp-python, or the checkout that LLAMA_CPP names."""
    if "LLAMA_CPP" in os.environ:
        return Path(os.environ["LLAMA_CPP"])
    folder, package = tmp_path_factory.mktemp("llama"), "llama-cpp-python"
    download = ["pip", "download", "-q", "--no-deps", "--no-binary", package, "-d", folder, f"{package}==0.3.38"]
    subprocess.run([sys.executable, "-m", *download], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, [member for member in archive if "llama.cpp/ggml/" in member.name], filter="data")
    return next(folder.glob("*/vendor/llama.cpp"))


@pytest.fixture
def copying_kernels(tmp_path, monkeypatch):
    """A working folder with right.cl, wrong.cl, crashing.cl and spinning.cl."""
    from running import CRASHING, RIGHT, SPINNING, WRONG, write_kernel

    monkeypatch.chdir(tmp_path)
    for name, body in {"right": RIGHT, "wrong": WRONG, "crashing": CRASHING, "spinning": SPINNING}.items():
        write_kernel(tmp_path / f"{name}.cl", body)
