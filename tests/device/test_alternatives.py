"""Cases that differ in one macro's expression share a build."""

from pathlib import Path

import numpy as np
import pytest

from pitchspec.device.build.builder import Builder
from pitchspec.device.build.request import Request
from pitchspec.device.build.template import Template
from pitchspec.device.errors import BuildError
from pitchspec.device.launch import Buffer, Launch
from pitchspec.device.source.files import load_source

BODIES = ("(v) + 1", "((v) < 0 ? 0 : (v))", "fabs(v)")
SOURCE = """T apply(T x) { return F(x); }
kernel void k(global T* x) { x[get_global_id(0)] = apply(x[get_global_id(0)]); }"""


def builder_on(worker, source=SOURCE):
    return Builder(worker, Template(load_source([(Path("k.cl"), source)])), (), None)


def applied(worker, builder, body, c_type="float", **more):
    request = Request({"F(v)": body, "T": c_type}, alternatives={"F(v)": BODIES}, **more)
    build, buffers = builder.get(request), [Buffer(np.array([-3, 2], {"float": "f4", "int": "i4"}[c_type]))]
    calls = build.calls(builder.as_built(request).constants, buffers, [0], (2,), None)
    return worker.launch(Launch(buffers, calls), 60).buffers[0].tolist()


@pytest.mark.parametrize("source", [SOURCE, "#define NAME k\n" + SOURCE.replace("void k", "void NAME")])
def test_one_build_computes_each(worker, source):
    builder = builder_on(worker, source)
    assert [applied(worker, builder, body) for body in BODIES] == [[-2, 3], [0, 2], [3, 2]]
    assert len(builder) == 1


def test_an_unlisted_expression_and_a_build_of_constants_are_as_written(worker):
    builder = builder_on(worker)
    assert applied(worker, builder, "2 * (v)") == [-6, 4]
    assert [applied(worker, builder, body, compile_all=True) for body in BODIES[:2]] == [[-2, 3], [0, 2]]
    assert len(builder) == 3


def test_an_expression_that_does_not_suit_the_type_fails_its_own_case_alone(worker):
    builder = builder_on(worker)
    assert [applied(worker, builder, body, "int") for body in BODIES[:2]] == [[-2, 3], [0, 2]]
    with pytest.raises(BuildError, match="fabs"):
        applied(worker, builder, BODIES[2], "int")
