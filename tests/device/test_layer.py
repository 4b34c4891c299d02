"""The layer alone: a host of a few lines above it, and a listener that only records."""

import subprocess
import sys
import textwrap

import pytest

from pitchspec.device.errors import CannotCheck
from pitchspec.device.runtimes.native_code import built_once, compiler, from_setup
from support import ROOT

PRELUDE = """
import ctypes, struct
from ctypes import byref, c_size_t, c_void_p
import numpy as np
from opencl import Host
from pitchspec.device.launch import Local
from pitchspec.device.layer import hooks
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.device.runtimes.native_code import compiled_layer

class Listener:
    made, launches = [], []
    def accepts(self, text, options): return "-probe" not in options
    def kernel_names(self, text, options): return text.split()
    def created(self, text, entry): self.made.append(entry)
    def launch(self, enqueued):
        self.launches.append(enqueued._replace(buffers=[buffer.copy() for buffer in enqueued.buffers]))
        for buffer in enqueued.buffers: buffer[0] = 9

hooks.install(compiled_layer(), StandIn(name="Toy", max_group=64).all_answers(), Listener())
host = Host()
cl = host.cl

def asked(function, *about):
    size = c_size_t()
    assert function(*about, c_size_t(0), None, byref(size)) == 0
    answer = ctypes.create_string_buffer(size.value)
    assert function(*about, c_size_t(size.value - 1), answer, None) == -30
    assert function(*about, size, answer, None) == 0
    return answer.raw
"""
SCRIPTS = {
    "the device is the stand-in, and the runtime answers the rest": """
        assert asked(cl.clGetDeviceInfo, host.device, 0x102B) == b"Toy\\0"
        assert asked(cl.clGetDeviceInfo, host.device, 0x1000) == struct.pack("Q", 4)
        assert b"cl_khr_fp16" in asked(cl.clGetDeviceInfo, host.device, 0x1030).split()
        assert b"PoCL" in asked(cl.clGetDeviceInfo, host.device, 0x102F)
        kernel = host.kernel(host.program("k"), "k")
        assert asked(cl.clGetKernelWorkGroupInfo, kernel, host.device, 0x11B0) == struct.pack("Q", 64)
    """,
    "a launch comes with its text, its arguments and its buffers": """
        whole, given = host.buffer(size=1024), host.buffer(np.arange(3, dtype="u1"))
        kernel = host.kernel(host.program("no C at all", "-DA=1"), "k")
        host.launch(kernel, [given, 7, host.part(whole, 256, 4), None, given, c_void_p(12345)], 10, 4)
        (seen,) = Listener.launches
        assert seen[:3] == ("no C at all", "-DA=1", "k") and seen[-2:] == ((10,), (4,))
        assert seen.arguments == [0, struct.pack("i", 7), 1, Local(8), 0, struct.pack("Q", 12345)]
        assert [buffer.tolist() for buffer in seen.buffers] == [[0, 1, 2], [0xFF] * 768]
        assert np.flatnonzero(host.read(whole, np.zeros(1024, "u1")) != 0xFF).tolist() == [256]
    """,
    "a binary stands for its program": """
        program = host.program("one two", "-DB")
        (size,) = struct.unpack("Q", asked(cl.clGetProgramInfo, program, 0x1165))
        binary = ctypes.create_string_buffer(size)
        places = (c_void_p * 1)(ctypes.addressof(binary))
        assert cl.clGetProgramInfo(program, 0x1166, c_size_t(8), places, None) == 0
        create, device = cl.clCreateProgramWithBinary, byref(host.device)
        load = lambda n: create(host.context, 1, device, byref(c_size_t(n)), places, None, None)
        assert load(size - 1) is None and load(2) is None
        again, kernels = c_void_p(load(size)), (c_void_p * 2)()
        assert cl.clBuildProgram(again, 0, None, None, None, None) == 0
        assert cl.clCreateKernelsInProgram(again, 2, kernels, None) == 0 and Listener.made == ["one", "two"]
        cl.clReleaseProgram(again)
        host.launch(c_void_p(kernels[1]), [], 1, 1)
        assert Listener.launches[0][:3] == ("one two", "-DB", "two")
    """,
    "a probe fails, and what the layer lacks is refused": """
        assert host.program("k", "-probe") is None
        assert cl.clCompileProgram(host.program("k"), 0, None, None, 0, None, None, None, None) == -59
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_layer(name, layered_runtime):
    script = PRELUDE + textwrap.dedent(SCRIPTS[name])
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=ROOT / "tests/toy_library", capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr


def test_what_is_missing_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PITCHSPEC_DATA_DIR", str(tmp_path))
    with pytest.raises(CannotCheck, match=r"apt install g\+\+"):
        compiler("CXX")
    with pytest.raises(CannotCheck, match="pitchspec setup"):
        from_setup("bin/cmake")


def test_a_build_is_made_once_and_one_that_fails_leaves_nothing(tmp_path, monkeypatch):
    def failing(folder):
        (folder / "half").touch()
        raise CannotCheck("no")

    monkeypatch.setenv("PITCHSPEC_CACHE_DIR", str(tmp_path))
    with pytest.raises(CannotCheck):
        built_once("x", [b"a"], failing)
    made = built_once("x", [b"a"], lambda folder: (folder / "whole").touch())
    assert [path.name for path in made.iterdir()] == ["whole"]
    assert built_once("x", [b"a"], failing) == made != built_once("x", [b"b"], lambda folder: None)
