"""The reference's convolution beside PyTorch's, and its packing beside a transposed NumPy copy."""

import timeit
import tracemalloc
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from pitchspec.reference import Tensor, convolution
from pitchspec.reference.selection import read_batch

NETWORKS = {
    "ResNet-50": files("pitchspec.harness.suites") / "resnet50.batch",
    "MobileNet": Path(__file__).with_name("mobilenet.batch"),
}
LAYERS = [
    pytest.param(network, layer.problem, id=f"{network}-{layer.problem.name}")
    for network, path in NETWORKS.items()
    for layer in read_batch(path).layers
]
MAX_EXTRA_BYTES = 16 * 2**20

# A logical array of 64 MB, its split into blocks, and the order of those axes in memory.
BLOCKED = {
    "b_fs_yx_fsv4": ((20, 256, 56, 56), (20, 64, 4, 56, 56), (0, 1, 3, 4, 2)),
    "nChw8c": ((20, 256, 56, 56), (20, 32, 8, 56, 56), (0, 1, 3, 4, 2)),
    "b_fs_yx_fsv16": ((20, 256, 56, 56), (20, 16, 16, 56, 56), (0, 1, 3, 4, 2)),
    "fs_bs_yx_bsv4_fsv32": ((20, 256, 56, 56), (5, 4, 8, 32, 56, 56), (2, 0, 4, 5, 1, 3)),
    "os_iyx_osv16": ((1744, 1024, 3, 3), (109, 16, 1024, 3, 3), (0, 2, 3, 4, 1)),
    "os_is_yx_isv16_osv16": ((1744, 1024, 3, 3), (109, 16, 64, 16, 3, 3), (0, 2, 4, 5, 3, 1)),
}


def best_of(runs, function):
    return lambda: min(timeit.repeat(function, number=1, repeat=runs))


@pytest.mark.parametrize(("network", "problem"), LAYERS)
def test_convolution(beside, network, problem):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    x, w = random.standard_normal(problem.input_shape), random.standard_normal(problem.weights_shape)
    before = [before for before, _ in problem.padding]

    def project():
        return convolution(x, w, None, problem.stride, problem.dilation, problem.padding, problem.groups)

    def peer():
        operands = torch.from_numpy(x), torch.from_numpy(w)
        return torch.conv2d(*operands, None, problem.stride, before, problem.dilation, problem.groups)

    tracemalloc.start()
    result = project()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - result.nbytes < MAX_EXTRA_BYTES
    np.testing.assert_allclose(result, peer().numpy(), atol=1e-10)
    table = f"{network} beside PyTorch in float64, GFLOP/s"
    beside(table, problem.name, 2e-9 * result.size * w[0].size, best_of(20, project), best_of(20, peer))


@pytest.mark.parametrize("layout", BLOCKED)
@pytest.mark.parametrize("direction", ["pack", "unpack"])
def test_packing(beside, direction, layout):
    shape, split, order = BLOCKED[layout]
    tensor, array = Tensor(layout, shape), np.random.default_rng(0).random(shape, np.float32)
    if direction == "pack":
        move, source, view = tensor.pack, array, array.reshape(split).transpose(order)
    else:
        blocks = array.reshape(split).transpose(order).copy()
        move, source, view = tensor.unpack, blocks.ravel(), blocks.transpose(np.argsort(order))
    assert np.array_equal(move(source).ravel(), view.ravel())
    table = f"{direction} beside a transposed NumPy copy, GB/s"
    beside(table, layout, 2e-9 * array.nbytes, best_of(2, lambda: move(source)), best_of(2, view.copy))
