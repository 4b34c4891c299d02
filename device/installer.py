"""Installs a current PoCL, an ICD loader that takes layers, and the OpenCL headers, from conda-forge."""

import asyncio
import fcntl
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rattler

from .cache import write_atomically
from .conda_settings import conda_forge, network_config, read_condarc
from .errors import CannotCheck
from .own_runtime import data_folder, prefix, receipt

PACKAGES = (
    "pocl-cpu >=7.1,<8",
    "ocl-icd >=2.3.2",
    "opencl-headers",
    "cmake",
    "ninja",
    f"ld_impl_{rattler.Subdir.current()}",
)
"""CMake and Ninja build a library for an audit. The last is the linker that PoCL calls, and finds beside itself."""


def is_current() -> bool:
    return receipt().is_file() and tuple(receipt().read_text().splitlines()) == PACKAGES


@contextmanager
def one_at_a_time() -> Iterator[None]:
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        lock = (data_folder() / "setup.lock").open("w")
    except OSError as error:
        raise CannotCheck(f"cannot write {data_folder()}: {error.strerror}; set PITCHSPEC_DATA_DIR") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install() -> None:
    """An earlier installation is removed only once the packages of the new one are known."""
    try:
        with tempfile.TemporaryDirectory(dir=data_folder(), prefix="download-") as downloads:
            asyncio.run(_install(Path(downloads)))
        write_atomically(receipt(), "\n".join(PACKAGES).encode())
    except CannotCheck:
        raise
    except Exception as error:  # Rattler's errors share no base class.
        raise CannotCheck(f"the runtime could not be installed from conda-forge: {error}") from None


async def _install(downloads: Path) -> None:
    condarc = read_condarc()
    config = network_config(condarc)
    records = await rattler.solve(
        [conda_forge(condarc, config)],
        PACKAGES,
        rattler.Gateway.from_config(config, downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    receipt().unlink(missing_ok=True)
    shutil.rmtree(prefix(), ignore_errors=True)
    await rattler.install(records, prefix(), downloads / "packages", config=config, show_progress=sys.stderr.isatty())
