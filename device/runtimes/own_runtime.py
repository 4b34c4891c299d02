"""Where `pitchspec setup` keeps its runtime."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    return Path(os.environ.get("PITCHSPEC_DATA_DIR") or platformdirs.user_data_dir("pitchspec")).absolute()


def prefix() -> Path:
    """A conda environment: `lib/libOpenCL.so.1` is the loader, and `include/CL` has the headers."""
    return data_folder() / "runtime"


def pocl_data() -> Path:
    """Holds PoCL's headers, and its libraries of built-in functions."""
    return prefix() / "share/pocl"


def receipt() -> Path:
    """Lists the packages. It is written last, so an installation that was cut short is never used."""
    return prefix() / "pitchspec-packages.txt"


def icd_file() -> Path | None:
    return prefix() / "etc/OpenCL/vendors/pocl.icd" if os.path.isfile(receipt()) else None
