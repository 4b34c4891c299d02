import numpy as np
import pytest

from pitchspec.device.launch import Buffer, Call, Launch, Program


@pytest.fixture
def run(sanitizer):
    """Launches a kernel body, which begins on line 1 of k.cl. Unless told otherwise, x is 0 to 15 and y is 16 zeros."""

    def run(body, fault=0, *, x=None, y=None, types=("int", "int"), size=16, local=8, lanes=4, top="", **settings):
        x, y = np.arange(16, dtype=np.int32) if x is None else x, np.zeros(16, np.int32) if y is None else y
        buffers = [each if isinstance(each, tuple) else Buffer(each) for each in (x, y)]
        first, second = (kind if "image" in kind else f"global {kind}*" for kind in types)
        text = f"""{top}
            kernel void k({first} x, {second} y, int fault) {{
            const int i = get_global_id(0), l = get_local_id(0), lane = get_sub_group_local_id();
            #line 1 "k.cl"
            {body} }}"""
        program = Program(text, settings.pop("options", ("-cl-std=CL2.0",)))
        size, local = (each if isinstance(each, tuple) else (each,) for each in (size, local))
        call = Call(program, "k", [0, 1, np.int32(fault)], size, local, lanes)
        outcome = sanitizer.launch(Launch(buffers, [call], **settings), 20)
        outcome.y = buffers[1].data if outcome.buffers[1] is None else outcome.buffers[1]
        return outcome

    return run


@pytest.fixture
def planted(run):
    """The body must be clean while `fault` is 0. This gives its reports when that is 1."""

    def planted(body, **settings):
        assert run(body, 0, **settings).reports == []
        return run(body, 1, **settings).reports

    return planted
