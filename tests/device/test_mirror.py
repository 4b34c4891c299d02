"""The PoCL of `pitchspec setup` is shown few of its built-in functions, and a program can still call any."""

import numpy as np
import pytest

from pitchspec.device.errors import BuildError
from pitchspec.device.launch import Buffer, Call, Launch, Program
from pitchspec.device.runtimes import common_built_ins, own_runtime
from pitchspec.device.worker.backend import Worker

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("layered_runtime")]
X = np.array([-2.5, 0.25, 1.5, 300], np.float32)


@pytest.fixture
def worker(tmp_path, monkeypatch):
    (tmp_path / "my files").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "my files"))
    with Worker("setup") as worker:
        yield worker


def computed(worker, expression, before=""):
    text = f"{before}\nkernel void k(global float4* p) {{ const float4 x = *p; *p = {expression}; }}"
    launch = Launch([Buffer(X)], [Call(Program(text, cached=False), "k", [0], (1,), None)])
    return worker.launch(launch, 10).buffers[0]


def test_setup_has_made_a_short_copy_of_each_library():
    libraries = [*own_runtime.pocl_data().glob("kernel-*.bc")]
    assert libraries
    assert all(4 * (common_built_ins.copies() / each.name).stat().st_size < each.stat().st_size for each in libraries)


def test_common_and_rare_functions_can_be_called_in_any_order(worker):
    for expression, expected in [
        ("fmax(x, 1.0f)", np.maximum(X, 1)),
        ("(float4)(asinh(x.x))", np.arcsinh(X[0])),
        ("asinh(x)", np.arcsinh(X)),
        ("convert_float4(convert_uchar4_sat_rte(x))", [0, 0, 2, 255]),
        ("fabs(x)", abs(X)),
    ]:
        np.testing.assert_allclose(computed(worker, expression), expected, 1e-6, err_msg=expression)


@pytest.mark.parametrize("call", ["JOINED(a, sinh)", "JOINED(asi, nh)"])
def test_a_macro_can_make_the_name_of_a_function(worker, call):
    np.testing.assert_allclose(computed(worker, f"{call}(x)", "#define JOINED(a, b) a##b"), np.arcsinh(X), 1e-6)


def test_an_overload_with_a_pasted_name_hides_no_function(worker):
    own = "#define NAME(end) sqr##end\nfloat __attribute__((overloadable)) NAME(t)(int n) { return -1; }"
    assert computed(worker, "(float4)(NAME(t)(x.y))", own).tolist() == [0.5] * 4


@pytest.mark.parametrize(
    ("before", "said"), [("", "undeclared identifier 'missing'"), ("float4 missing(float4);", "symbol missing")]
)
def test_a_program_that_is_wrong_gets_its_own_log(worker, before, said):
    with pytest.raises(BuildError, match=said):
        computed(worker, "missing(asinh(x))", before)
    assert computed(worker, "-x").tolist() == (-X).tolist()
