"""Ops in PyTorch: the value is PyTorch's own, the bound is derived, and PyTorch's f32 kernels lie within it."""

import numpy as np
import pytest

from pitchspec.harness import check, torch_op
from pitchspec.reference.ops.bounds import Arithmetic
from pitchspec.reference.ops.tracing import expected_of

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
F = torch.nn.functional


def rope(x, y):
    angles = torch.arange(x.shape[2]).float()[:, None] * 10000 ** (-torch.arange(0, 6, 2).float() / 6)
    even, odd = x[..., ::2], x[..., 1::2]
    return torch.stack([even * angles.cos() - odd * angles.sin(), even * angles.sin() + odd * angles.cos()], -1)


def filled(x, y):
    out = torch.zeros(4, 5, 6, dtype=torch.float32)
    for n in range(2):
        out[:, 1:] += x[n, :, 1:] * y[n, :, :4]
    out.transpose(0, 1)[0].copy_(x[0, :, 0]).mul_(3)
    return out


ROWS = torch.tensor([3, 0, 3, 1])
FUNCTIONS = {
    **{
        name: lambda x, y, name=name: getattr(torch, name)(x)
        for name in "exp expm1 sin tanh atan erf sigmoid square reciprocal floor round".split()  # noqa: SIM905
    },
    **{
        name: lambda x, y, name=name: getattr(F, name)(x)
        for name in "silu mish gelu elu selu softplus hardswish hardsigmoid logsigmoid leaky_relu glu".split()  # noqa: SIM905
    },
    "rope": rope,
    "filled": filled,
    "arithmetic": lambda x, y: torch.add(x, y, alpha=2) / (1 - y) - torch.addcmul(x, x, y, value=3).lerp(y, 0.3),
    "powers": lambda x, y: x.abs() ** 1.5 + 2**y + (y * y + 1).rsqrt() + x.abs().log1p(),
    "choices": lambda x, y: torch.where(x > y, x * 3, y).clamp(-1, 2).masked_fill(y < -1, 7) + F.relu6(x),
    "gelu_tanh": lambda x, y: F.gelu(x, approximate="tanh"),
    "sums": lambda x, y: x.sum((0, 2)) + y.mean(dim=(0, 2)) + x[0, 0, 0].sum() + x[:, :, :2].prod(2).amax(0),
    "variance": lambda x, y: x.var(-1) + y.std(-1, correction=0) + torch.var_mean(x, 3)[1],
    "norms": lambda x, y: F.normalize(x, dim=1) + y.norm(dim=-1, keepdim=True),
    "scans": lambda x, y: x.cumsum(1) + y.logsumexp(-1, keepdim=True),
    "extremes": lambda x, y: (x * y).max(-1).values + (x * 3).topk(2, dim=-1)[0][..., 1] + y.sort(-1)[0][..., 0],
    "softmax": lambda x, y: x.softmax(1) + F.log_softmax(y, -1),
    "cross_entropy": lambda x, y: F.cross_entropy(x[0, :, 0], ROWS, reduction="none", label_smoothing=0.1),
    "mean_loss": lambda x, y: F.nll_loss(x[0, :, 0], ROWS, y[0, 0, 0].abs(), ignore_index=0) * y[0, 0, 0],
    "layer_norm": lambda x, y: F.layer_norm(x, (5, 6), y[0, 0], y[1, 0]),
    "rms_norm": lambda x, y: F.rms_norm(x.float(), (6,), y[0, 0, 0], 1e-6),
    "group_norm": lambda x, y: F.group_norm(x, 2, y[0, :, 0, 0], y[1, :, 0, 0]),
    "batch_norm": lambda x, y: F.batch_norm(x, y[0, :, 0, 0], y[0, :, 0, 1].abs(), y[0, :, 1, 0]),
    "instance_norm": lambda x, y: F.instance_norm(x),
    "linear": lambda x, y: F.linear(x, y[0, 0], y[1, 0, :, 0]),
    "products": lambda x, y: torch.einsum("bhqd,bhkd->bhqk", x, y) + x[0, 0] @ y[0, 0, 0],
    "attention": lambda x, y: F.scaled_dot_product_attention(x, y, y, is_causal=True),
    "conv": lambda x, y: F.conv2d(x, y[:, :2, :3, :2], y[:, 3, 0, 0], stride=(2, 1), padding=1, groups=2),
    "conv1d": lambda x, y: F.conv1d(x[0], y[0, :, :, :3], dilation=2),
    "transposed": lambda x, y: F.conv_transpose2d(x, y.transpose(0, 1)[..., :2, :3], stride=2),
    "average_pool": lambda x, y: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False, ceil_mode=True),
    "global_pool": lambda x, y: F.adaptive_avg_pool2d(x, 1),
    "max_pool": lambda x, y: F.max_pool2d(x * y, (3, 2), 2, padding=1, ceil_mode=True),
    "padding": lambda x, y: F.pad(x * y, (1, 2), value=0.1) + F.pad(y, (2, 1, 0, 0), "reflect"),
    "gathers": lambda x, y: (x * y)[:, ROWS] + x.index_select(1, ROWS) + F.embedding(ROWS, y[0, :, 0])[:, None],
    "gather": lambda x, y: (x * y).gather(-1, x.argmax(-1, keepdim=True)),
    "scatters": lambda x, y: x.index_add(1, ROWS, y).scatter_add(1, ROWS.view(1, 4, 1, 1).expand(2, 4, 5, 6), x),
}
MOVES = {
    "permute": lambda x, y: x.permute(0, 2, 3, 1).reshape(2, -1).flip(1).roll(3, 1),
    "joins": lambda x, y: torch.cat([x, y.tril()], 1).repeat(1, 1, 2, 1).chunk(2, -1)[1],
    "windows": lambda x, y: F.unfold(F.pixel_shuffle(x, 2), 2, padding=1),
    "nearest": lambda x, y: F.interpolate(x, scale_factor=2),
    "scatter": lambda x, y: x.scatter(1, torch.tensor([2, 0]).view(1, 2, 1, 1), y),
}


def expected_and_found(function):
    from pitchspec.harness.ops.pytorch.calling import on_arrays

    x, y = np.random.default_rng(0).normal(size=(2, 2, 4, 5, 6)).astype(np.float32)
    expected = expected_of(lambda x, y: on_arrays(function)(x, y), {"x": x, "y": y}, Arithmetic())
    return expected, function(torch.from_numpy(x), torch.from_numpy(y)).numpy()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_bound_is_derived_and_holds_for_f32_but_not_for_f16(name):
    expected, found = expected_and_found(FUNCTIONS[name])
    assert not expected.estimated
    assert (abs(found - expected.value) <= expected.radius + np.spacing(abs(found))).all()
    assert name in ("floor", "round") or (abs(found.astype(np.float16) - expected.value) > expected.radius).mean() > 0.5


@pytest.mark.parametrize("name", MOVES)
def test_a_move_is_compared_bit_for_bit(name):
    expected, found = expected_and_found(MOVES[name])
    assert expected.radius is None and np.array_equal(expected.value, found)


@pytest.mark.parametrize(
    ("function", "culprit"),
    [
        (lambda x, y: F.interpolate(x, scale_factor=2, mode="bilinear"), "torch.upsample_bilinear2d"),
        (lambda x, y: torch.from_numpy(x.numpy() * 3) + y, "Tensor.numpy"),
        (lambda x, y: y * x.sum().item(), "a conversion to a Python float"),
    ],
)
def test_a_call_with_no_rule_is_named_and_gets_an_estimate(function, culprit):
    expected, found = expected_and_found(function)
    assert expected.untraced.startswith(culprit) and "in `(lambda x, y:" in expected.untraced
    assert (abs(found - expected.value) <= expected.radius).all()


def test_a_function_is_checked_against_an_op_in_pytorch():
    @torch_op("rows, cols", "cols", output="rows, cols")
    def scaled(x, scale):
        return F.silu(x) * scale

    def right(x, scale):
        return x / (1 + np.exp(-x)) * scale

    with np.errstate(all="ignore"):
        assert check(right, op=scaled, examples=40, data="integers reals")
        wrong = check(lambda x, scale: right(x, scale[0]), op=scaled, examples=40, data="integers reals")
    assert "wrong value at output rows=0 cols=1 " in wrong.findings[0].message
    assert torch.get_default_dtype() == torch.float32
