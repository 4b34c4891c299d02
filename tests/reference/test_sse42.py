"""The SSE4.2 convolution, against upstream's configurations, traces and results, and the plain convolution."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from pitchspec.reference import PostOp, SpecError, apply_post_ops, convolution
from pitchspec.reference.selection import Problem, Sse42, parse_descriptor
from pitchspec.reference.selection.sse42 import balance211
from support import generated, outside_vectors, vectors


def each(name):
    return pytest.mark.parametrize("case", vectors(f"kernels/{name}"), ids=lambda case: case["id"])


def problem_of(record):
    problem = Problem(
        groups=record["g"],
        batch=record["mb"],
        in_features=record["ic"],
        out_features=record["oc"],
        input=tuple(record["in"]),
        kernel=tuple(record["kernel"]),
        stride=tuple(record["stride"]),
        dilation=tuple(gap + 1 for gap in record["dilation"]),
        padding=tuple(zip(record["pad_begin"], record["pad_end"], strict=True)),
        bias=record["bias"],
        post_ops=tuple(PostOp(**post_op) for post_op in record["post_ops"]),
    )
    assert list(problem.output) == record["out"]
    return problem


def accepted(problem, source_format=None):
    try:
        return Sse42(problem, source_format)
    except SpecError as refusal:
        assert refusal.label == "sse42.accept"
        return None


def conf(kernel):
    tags = {"src_tag": kernel.source, "weights_tag": kernel.weights, "dst_tag": kernel.destination}
    return kernel.blocking._asdict() | {key: tensor.layout for key, tensor in tags.items()}


def run(kernel, x, w, bias, former, threads, upstream=False):
    """`execute` on logical arrays."""
    buffers = kernel.source.pack(x), kernel.weights.pack(w.reshape(kernel.weights.shape)), bias
    destination = None if former is None else kernel.destination.pack(former)
    return kernel.destination.unpack(kernel.execute(*buffers, destination, threads, upstream=upstream))


def described(text, *post_ops):
    return parse_descriptor(text).problem(post_ops=post_ops)


@pytest.mark.rule("sse42.balance")
def test_work_is_dealt_as_in_onednn():
    for case in vectors("kernels/onednn_balance211"):
        shares = [balance211(case["work"], case["threads"], thread) for thread in range(case["threads"])]
        assert [[share.start, share.stop] for share in shares] == case["ranges"], case
    with pytest.raises(SpecError, match=r"sse42\.balance"):
        balance211(5, 2, 2)


@pytest.mark.rule("sse42.accept", "sse42.formats", "sse42.blocking")
@each("onednn_sse42_conf")
def test_acceptance_and_blocking_are_onednns(case):
    kernel = accepted(problem_of(case["problem"]))
    assert (kernel is not None) == case["accepted"]
    assert (kernel and conf(kernel)) == case.get("conf")


@pytest.mark.rule("sse42.accept")
def test_it_accepts_the_same_layers_of_real_networks():
    cases = outside_vectors("kernels/layer_shapes")
    assert [bool(accepted(problem_of(case["problem"]))) for case in cases] == [case["sse42_accepts"] for case in cases]


@pytest.mark.rule("sse42.schedule")
@pytest.mark.parametrize("upstream", [False, True])
@each("onednn_sse42_trace")
def test_the_calls_are_onednns(case, upstream):
    kernel = Sse42(problem_of(case["problem"]))
    calls = kernel.schedule(case["threads"], upstream=upstream)
    assert conf(kernel) == case["conf"]
    assert [[-1 if field is None else field for field in call] for call in calls] == case["calls"]


@pytest.mark.rule("sse42.execute")
@each("onednn_conv_results")
def test_executing_the_calls_gives_onednns_results(case):
    problem = problem_of(case["problem"])
    kernel = accepted(problem, case["problem"].get("src_tag"))
    assert (kernel is not None) == case["sse42_accepts"]
    if kernel:
        shapes = {"src": problem.input_shape, "weights": problem.weights_shape}
        shapes |= {"bias": (problem.out_features,), "dst": problem.output_shape}
        data = [generated(case[f"{role}_data"], shapes[role]) if f"{role}_data" in case else None for role in shapes]
        assert run(kernel, *data, 3).ravel().tolist() == case["expected"]
        assert run(kernel, *data, 3, upstream=True).ravel().tolist() == case.get("upstream", case["expected"])


@st.composite
def kernels(draw):
    rank, groups, depth = draw(st.integers(1, 2)), draw(st.integers(1, 3)), draw(st.sampled_from([3, 3, 8, 24, 136]))
    taps, stride, dilation = (draw(st.tuples(*[st.integers(1, 3)] * rank)) for _ in range(3))
    padding = tuple((draw(st.integers(0, 3)), draw(st.integers(1 - step, 6))) for step in stride)
    least = [max(1, (taps[n] - 1) * dilation[n] + 1 - sum(padding[n])) for n in range(rank)]
    eltwise = draw(st.sampled_from([(), (PostOp("relu", alpha=0.5),), (PostOp("linear", alpha=2, beta=1),)]))
    problem = Problem(
        groups=groups,
        batch=draw(st.integers(1, 2)),
        in_features=groups * depth,
        out_features=groups * draw(st.sampled_from([8, 16, 40])),
        input=tuple(size + draw(st.integers(0, 4)) for size in least),
        kernel=taps,
        stride=stride,
        dilation=dilation,
        padding=padding,
        bias=draw(st.booleans()),
        post_ops=(PostOp("sum"),) * draw(st.booleans()) + eltwise,
    )
    flat_formats = st.sampled_from(["ncw", "nwc"] if rank == 1 else ["nchw", "nhwc"])
    return accepted(problem, draw(flat_formats) if depth == 3 else None) or reject()


@pytest.mark.rule("sse42.execute", "sse42.formats")
@given(kernels(), st.integers(1, 40), st.integers(0, 99))
def test_any_number_of_threads_gives_the_plain_convolution(kernel, threads, seed):
    p, random = kernel.problem, np.random.default_rng(seed)
    x, w, former = (random.integers(-4, 5, shape) for shape in (p.input_shape, p.weights_shape, p.output_shape))
    bias = random.integers(-4, 5, p.out_features) if p.bias else None
    expected = apply_post_ops(convolution(x, w, bias, p.stride, p.dilation, p.padding, p.groups), p.post_ops, former)
    assert np.array_equal(run(kernel, x, w, bias, former, threads), expected)
    assert kernel.destination.span == kernel.destination.count, "there are no excess channels to clear"


@pytest.mark.rule("sse42.schedule")
@pytest.mark.parametrize(("blocks", "chunks"), [(15, [15]), (16, [12, 4]), (27, [12, 15]), (28, [12, 12, 4])])
def test_input_blocks_go_in_chunks(blocks, chunks):
    calls = Sse42(described(f"mb2ic{8 * blocks}iw1oc8kw1")).schedule()
    assert [call.destination for call in calls] == [image for size in chunks for image in (0, 8) for _ in range(size)]


@pytest.mark.rule("sse42.schedule")
def test_the_schedule_is_lazy():
    kernel = Sse42(described("mb1000000ic512ih1000oc512kh3"))
    assert next(kernel.schedule(10**12)).kh_padding == 3
    with pytest.raises(SpecError, match=r"sse42\.schedule"):
        kernel.schedule(0)


@pytest.mark.rule("sse42.accept")
@pytest.mark.parametrize(
    ("problem", "source_format", "reason"),
    [
        (described("ic8ih5oc12kh1"), None, "12 output channels"),
        (described("ic4ih5oc8kh1"), None, "4 input channels"),
        (described("ic8ih5oc8kh1", PostOp("relu"), PostOp("sum")), None, "post-ops are relu, sum"),
        (described("ic8ih5oc8kh1", PostOp("relu", scale=2)), None, "scale 2"),
        (described("ic8ih9oc8kh5ph4"), None, "left padding, 4"),
        (described("ic8ih20oc8kh9sh2ph1"), None, "9 wide"),
        (described("ic8iw5oc8ow16kw1pw0"), None, "a padding of 9"),
        (described("g2ic6ih5oc16kh1"), None, "format named: nchw or nhwc"),
        (described("ic8ih5oc8kh1"), "nchw", "must be in nChw8c"),
    ],
)
def test_a_refusal_says_why(problem, source_format, reason):
    with pytest.raises(SpecError, match=reason):
        Sse42(problem, source_format)


@pytest.mark.rule("sse42.execute")
def test_buffers_are_checked_and_left_as_they_were():
    problem = described("mb1ic8iw1oc8kw1", PostOp("sum"))
    buffers = {"source": np.ones(8), "weights": np.ones(64), "bias": np.ones(8), "destination": np.ones(8)}
    assert Sse42(problem).execute(**buffers).tolist() == [10] * 8
    assert all((buffer == 1).all() for buffer in buffers.values())
    for role in buffers:
        for wrong in (None, np.ones(7)):
            with pytest.raises(SpecError, match=rf"sse42\.execute: the {role} must be"):
                Sse42(problem).execute(**buffers | {role: wrong})
    with pytest.raises(SpecError, match="the problem has none"):
        Sse42(replace(problem, bias=False)).execute(**buffers)


@pytest.mark.rule("onednn.problem")
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"stride": (1,)}, "1 axis, or all 2"),
        ({"batch": 0}, "batch is 0"),
        ({"dilation": (0, 0)}, "dilation is"),
        ({"groups": 3}, "3 groups cannot share"),
        ({"padding": ((-1, 0), (0, 0))}, "crops"),
        ({"padding": ((0, 0), (0, -1))}, "crops"),
        ({"kernel": (6, 1)}, "no window fits"),
        ({"post_ops": (PostOp("rellu"),)}, "nearest: relu"),
    ],
)
def test_an_impossible_problem_is_refused(change, reason):
    with pytest.raises(SpecError, match=rf"onednn\.problem.*{reason}"):
        replace(described("ic8ih5oc8kh1"), **change)
