"""The tuned convolutions on ResNet-50's layers and MobileNet's depthwise ones, beside oneDNN or cuDNN."""

import timeit
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import pytest

from pitchspec.harness.ops.convolution import case_of
from pitchspec.reference.selection import read_batch

torch = pytest.importorskip("torch")

LAYERS = read_batch(files("pitchspec.harness.suites") / "resnet50.batch").layers
LAYERS += [
    layer for layer in read_batch(Path(__file__).with_name("mobilenet.batch")).layers if layer.problem.groups > 1
]
RUNS = 30

each_layer = pytest.mark.parametrize("layer", [layer.problem for layer in LAYERS], ids=lambda problem: problem.name)


def family(problem):
    return "depthwise" if problem.groups > 1 else "{}x{}".format(*problem.kernel)


def gigaflops(problem):
    return 2e-9 * torch.Size(problem.output_shape).numel() * torch.Size(problem.weights_shape[1:]).numel()


def onednn(problem):
    """As PyTorch's compiler calls it: features innermost, and weights packed beforehand."""
    x = torch.randn(problem.input_shape).to(memory_format=torch.channels_last)
    window = [before for before, _ in problem.padding], problem.stride, problem.dilation, problem.groups
    w = torch.ops.mkldnn._reorder_convolution_weight(torch.randn(problem.weights_shape), *window, x.shape)
    bias = torch.randn(problem.out_features)

    def convolve():
        torch.ops.mkldnn._convolution_pointwise(x, w, bias, *window, "none", [], "")

    return lambda: min(timeit.repeat(convolve, number=1, repeat=RUNS))


def cudnn(problem):
    """In the faster of its two layouts. A graph replays the calls, which leaves out the host's share."""
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    window = problem.stride, [before for before, _ in problem.padding], problem.dilation, problem.groups
    graphs = {}
    for layout in (torch.contiguous_format, torch.channels_last):
        shapes = problem.input_shape, problem.weights_shape
        operands = tuple(torch.randn(shape, device="cuda").to(memory_format=layout) for shape in shapes)
        torch.conv2d(*operands, None, *window)  # The first call tunes.
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            for _ in range(RUNS):
                torch.conv2d(*operands, None, *window)
        graphs[graph] = operands  # A graph does not keep them alive.

    def seconds(graph):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / RUNS

    return lambda: min(map(seconds, graphs))


@each_layer
@pytest.mark.parametrize("batch", [1, 8])
def test_beside_onednn(beside, tuned, worker, batch, layer):
    if worker.device.kind != "cpu":
        pytest.skip("the device is no CPU")
    torch.set_num_threads(worker.device.compute_units)
    problem = replace(layer, batch=batch)
    table = f"{family(problem)} layers at batch {batch} on {worker.device.label} beside oneDNN, GFLOP/s"
    beside(table, problem.name, gigaflops(problem), tuned(case_of(problem), RUNS), onednn(problem))


@each_layer
def test_beside_cudnn(beside, tuned, worker, layer):
    if worker.device.kind != "gpu" or not torch.cuda.is_available():
        pytest.skip("the device is no GPU that cuDNN runs on")
    # PyTorch would add a bias in a kernel of its own, and be slower for it.
    problem = replace(layer, batch=32, bias=False)
    table = f"{family(problem)} layers on {worker.device.name} beside cuDNN, TFLOP/s"
    beside(table, problem.name, gigaflops(problem) / 1e3, tuned(case_of(problem), RUNS), cudnn(problem))
