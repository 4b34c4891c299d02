"""What the Python API makes of a function with nothing to call, and of a library given as an object."""

import ctypes
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from pitchspec.harness import CannotCheck, audit, check
from pitchspec.harness.subjects.libraries import name_of
from pitchspec.harness.subjects.libraries.clblast import LIBRARY


def lacks_a_module(x):
    import no_such_binding  # noqa: F401


def lacks_a_library(x):
    ctypes.CDLL("libNoSuchOpenCL.so.1")


def says_what_it_lacks(x):
    try:
        lacks_a_module(x)
    except ImportError:
        raise RuntimeError("install the binding")  # noqa: B904


def slips_in_its_fallback(x):
    try:
        lacks_a_module(x)
    except ImportError:
        return x[x.size]


def loses_a_file(x):
    raise FileNotFoundError("no platform")


@pytest.mark.parametrize(
    ("function", "status"),
    [(lacks_a_module, 2), (lacks_a_library, 2), (says_what_it_lacks, 2), (slips_in_its_fallback, 1), (loses_a_file, 1)],
)
def test_a_lack_is_no_crash(function, status):
    report = check(function, op="relu", examples=5)
    assert (report.exit_status, bool(report.findings)) == (status, status == 1)


def test_a_function_that_finds_no_device_could_not_be_checked(tmp_path):
    script = """
import pyopencl as cl
from pitchspec.harness import check
for call in (cl.create_some_context, lambda: cl.Context(dev_type=cl.device_type.CUSTOM)):
    print(check(lambda x: call(), op="relu", examples=5).exit_status)
"""
    settings = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "PYOPENCL_CTX": "no such platform"}
    done = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, text=True)
    assert done.stdout.split() == ["2", "2"], done


def test_a_library_object_must_be_one_that_is_installed():
    assert name_of(LIBRARY) == "clblast"
    with pytest.raises(CannotCheck, match="entry points"):
        audit(replace(LIBRARY))
    with pytest.raises(CannotCheck, match="not as a module"):
        audit(os)
