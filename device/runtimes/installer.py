"""Installs a current PoCL, an ICD loader that takes layers, and the OpenCL headers, from conda-forge."""

import asyncio
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import rattler
from filelock import FileLock

from pitchspec.device.errors import CannotCheck
from pitchspec.device.system.errand import run_apart
from pitchspec.device.system.scratch import scratch_folder

from .conda_settings import conda_forge, network_config, read_condarc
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
_DRAFT = "download-"


def is_current() -> bool:
    return receipt().is_file() and tuple(receipt().read_text().splitlines()) == PACKAGES


@contextmanager
def one_at_a_time() -> Iterator[None]:
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        lock = FileLock(data_folder() / "setup.lock").acquire()
    except OSError as error:
        raise CannotCheck(f"cannot write {data_folder()}: {error.strerror}; set PITCHSPEC_DATA_DIR") from None
    with lock:
        for draft in data_folder().glob(f"{_DRAFT}*"):  # As after a power cut.
            shutil.rmtree(draft, ignore_errors=True)
        yield


def install() -> None:
    """The new installation is made beside its place, and an earlier one stays until that is whole."""
    try:
        with scratch_folder(data_folder(), _DRAFT) as draft:
            run_apart("the installation", partial(_install_into, draft))
            (draft / "new" / receipt().name).write_text("\n".join(PACKAGES))
            if prefix().exists():
                prefix().rename(draft / "old")
            (draft / "new").rename(prefix())
    except OSError as error:
        raise CannotCheck(f"cannot write {data_folder()}: {error.strerror}; set PITCHSPEC_DATA_DIR") from None


def _install_into(draft: Path) -> None:
    try:
        asyncio.run(_install(draft))
    except CannotCheck:
        raise
    except Exception as error:  # Rattler's errors share no base class.
        raise CannotCheck(f"the runtime could not be installed from conda-forge: {error}") from None


async def _install(draft: Path) -> None:
    condarc = read_condarc()
    config = network_config(condarc)
    records = await rattler.solve(
        [conda_forge(condarc, config)],
        PACKAGES,
        rattler.Gateway.from_config(config, draft / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        draft / "new",
        draft / "packages",
        alternative_target_prefix=prefix(),
        config=config,
        show_progress=sys.stderr.isatty(),
    )
