"""The tables and examples of the specification that come from the host rules."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from tables import answer, both, numbers, table

from pitchspec.reference import Tensor, activate, convolution, index_select
from pitchspec.reference.ops.convolution import cldnn_output_extent
from pitchspec.reference.selection import Convolution, Hardware, IndexSelect, Sse42, parse_descriptor, select
from pitchspec.reference.selection.grids import block_1x1
from pitchspec.reference.selection.kernels import KERNELS

HARDWARE = Hardware(compute_units=24)


def _pointwise(shape: tuple[int, int, int, int], filters: int) -> Convolution:
    output = Tensor("bfyx", (shape[0], filters, *shape[2:]))
    return Convolution(Tensor("bfyx", shape), output, Tensor("oiyx", (filters, shape[1], 1, 1)))


def _indices(count: int) -> Tensor:
    return Tensor("bfyx", {"x": count}, dtype="i32")


def abilities() -> str:
    rows = []
    for kernel in KERNELS:
        *declared, sub_groups = kernel.abilities
        needs = "sub-groups" if sub_groups else "nothing"
        rows.append((f"`{kernel.name}`", kernel.rank or "fallback", *map(", ".join, declared), needs))
    return table(("kernel", "rank", "types", "layouts", "flags", "needs"), rows)


def selection_example() -> str:
    found = select(_pointwise((1, 64, 14, 14), 128), HARDWARE)
    chosen = f"chosen: global size {found.global_size}, local size {found.local_size}, `{found.weights_layout}`"
    rows = [(f"`{name}`", outcome) for name, outcome in {found.kernel: chosen, **found.passed_over}.items()]
    return table(("kernel", "for 128 filters of 1×1 on f32 bfyx (1, 64, 14, 14)"), rows)


def merge_example() -> str:
    rows = []
    for groups, depth in [(2, 4), (16, 8), (16, 9)]:
        source = Tensor("bfyx", (1, groups * depth, 5, 5))
        problem = replace(_pointwise((1, depth, 5, 5), 32), input=source, groups=groups)
        found = select(problem, HARDWARE)
        rows.append((groups, source.shape, problem.output.shape, found.launches, found.global_size))
    return table(("groups", "input", "output", "launches", "global size"), rows)


def block_example() -> str:
    rows = []
    for features, side in [(256, 7), (512, 7), (1024, 7), (64, 14), (64, 28), (64, 56)]:
        block = block_1x1(side, side, features, 1, HARDWARE.compute_units)
        found = select(_pointwise((1, 2, side, side), features), HARDWARE)
        rows.append(((1, features, side, side), tuple(block), f"`{block.weights_layout}`", found.global_size))
    return table((f"output, on {HARDWARE.compute_units} compute units", "block", "weights", "global size"), rows)


def index_select_example() -> str:
    data = Tensor("bfyx", (2, 3, 4, 5))
    problems = {
        "gather 7 along f": IndexSelect(data, Tensor("bfyx", data.sizes | {"f": 7}), ("f",), _indices(7)),
        "reverse x": IndexSelect(data, data, ("x",)),
        "reverse b and y": IndexSelect(data, data, ("b", "y")),
    }
    rows = []
    for title, problem in problems.items():
        found = select(problem, HARDWARE)
        constants = ", ".join(f"`{name}={value}`" for name, value in found.constants.items())
        rows.append((title, found.global_size, constants))
    return table((f"on {data.shape}", "global size", "constants"), rows)


def sse42_example() -> str:
    text, threads = "mb1ic16ih3oc8kh3ph1", 2
    calls = list(Sse42(parse_descriptor(text).problem()).schedule(threads))
    rows = [["none" if field is None else field for field in call] for call in calls]
    return f"The calls for `{text}` with a bias, on {threads} threads:\n\n{table(calls[0]._fields, rows)}"


def descriptor_example() -> str:
    rows = []
    for text in ["ic3ih224oc64oh112kh7sh2", 'g2mb1ic16iw9oc8kw3dw1n"a*3"']:
        descriptor = parse_descriptor(text)
        problem = descriptor.problem()
        shapes = problem.input_shape, problem.weights_shape, problem.output_shape
        rows.append((f"`{text}`", *shapes, problem.padding, f"`{descriptor}`"))
    return table(("text", "input", "weights", "output", "padding", "printed"), rows)


def _blocked_errata() -> list[tuple[str, ...]]:
    """Upstream's answers here are those of its OpenCL kernel, so they are quoted and not computed."""
    odd = convolution(np.ones((1, 3, 1, 7)), np.ones((64, 3, 1, 1)))
    biased = convolution(np.zeros((1, 2, 1, 7)), np.ones((64, 2, 1, 1)), np.arange(64 * 7).reshape(1, 64, 1, 7))
    wide = convolution(np.arange(1, 13).reshape(1, 2, 1, 6), np.tile([[[1]], [[0]]], (64, 1, 1, 1)), output_size=(1, 7))
    return [
        (
            "The 1×1 kernel mishandles an odd number of input features.",
            "Input (1, 3, 1, 7) and 64 filters, all ones: any output",
            "2",
            numbers(np.unique(odd)),
        ),
        (
            "It declares a bias per output, but reads one per feature.",
            "Zero input (1, 2, 1, 7), bias (1, 64, 1, 7) counting from 0: feature 1",
            "1 1 1 1 1 1 1",
            numbers(biased[0, 1]),
        ),
        (
            "With blocks 7 wide, its eighth lane loads an unused element.",
            "Input (1, 2, 1, 7), 64 filters: the last element read",
            "14, past the buffer",
            str(Tensor("bfyx", (1, 2, 1, 7)).span - 1),
        ),
        (
            "It reads on past the input when the output is larger.",
            "Input (1, 2, 1, 6) counting from 1, output (1, 64, 1, 7), each filter (1, 0): any row",
            "1 2 3 4 5 6 7",
            numbers(wide[0, 0]),
        ),
    ]


def _index_select_errata() -> list[tuple[str, ...]]:
    data = Tensor("bfyx", (1, 1, 2, 3))
    several = IndexSelect(data, Tensor("bfyx", {}), ("y", "x"), _indices(1))
    return [
        (
            "A gather of u8 moves 4-byte elements, the type of its indices.",
            "u8 1 2 3 4 along x, indices 3 2 1 0",
            "reads and writes out of bounds",
            numbers(index_select([[[[1, 2, 3, 4]]]], [3, 2, 1, 0], "x")),
        ),
        (
            "A gather along several axes passes validation.",
            "Axes y and x, one index",
            "the host crashes",
            answer(lambda: select(several, HARDWARE)),
        ),
        (
            "The list of axes is not checked. An empty one leaves the output unwritten.",
            "Reverse (1, 1, 2, 3), counting from 0, along x and x",
            "2 1 0 5 4 3: one flip",
            answer(lambda: select(IndexSelect(data, data, ("x", "x")), HARDWARE)),
        ),
        (
            "Index values are not checked, and −1 does not wrap round.",
            "Gather from (1, 1, 2, 3), counting from 0, along x at index 3",
            "3, then a read past the buffer",
            answer(lambda: index_select(np.arange(data.count).reshape(data.shape), [3], "x")),
        ),
    ]


def _other_cldnn_errata() -> list[tuple[str, ...]]:
    mixed = IndexSelect(Tensor("byxf", (1, 2, 2, 3)), Tensor("bfyx", (1, 2, 2, 3)), ("x",), _indices(3))
    plain = answer(lambda: convolution(np.ones((1, 1, 2)), np.ones((1, 1, 3)), stride=(2,)))
    return [
        (
            "`ACTIVATION` does not parenthesise its argument, and its elu ends in a semicolon.",
            "square of `1+2`",
            "5",
            numbers(activate(1 + 2, "square")),
        ),
        (
            "A window larger than the padded input still gives an output. clDNN means this.",
            "Size 2, 3 taps, stride 2: the output extent",
            str(cldnn_output_extent(2, 3, stride=2)),
            f"the same in clDNN; elsewhere {plain}",
        ),
        (
            "One input in a declared layout satisfies the match for all.",
            "Gather from byxf with bfyx indices and output",
            f"`{select(mixed, HARDWARE, upstream=True).kernel}` is chosen",
            answer(lambda: select(mixed, HARDWARE)),
        ),
    ]


def _onednn_errata() -> list[tuple[str, ...]]:
    grouped = Sse42(parse_descriptor("g2mb1ic6ih1oc16kh1").problem(bias=False), "nchw")
    buffers = np.arange(1, 7), np.ones(grouped.weights.span)
    padded, impossible = "ic3ih5oc8kh3ph1", "ic3ih2oc8kh5"
    return [
        (
            "With groups of 3 input channels, the SSE4.2 convolution reads group 0 for every group.",
            "`g2mb1ic6ih1oc16kh1`, `nchw` source counting from 1, weights all 1: outputs 0 and 8",
            *both(lambda upstream: numbers(grouped.execute(*buffers, upstream=upstream)[::8])),
        ),
        (
            "benchdnn drops a padding when the output size is left out.",
            f"`{padded}`",
            *both(lambda upstream: f"`{parse_descriptor(padded, upstream=upstream)}`"),
        ),
        (
            "benchdnn accepts impossible problems.",
            f"`{impossible}`",
            *both(lambda upstream: f"`{parse_descriptor(impossible, upstream=upstream)}`"),
        ),
    ]


def errata() -> str:
    custom_layers = (
        "OpenVINO's documentation of custom layers differs from its parser.",
        "`dim`, source paths, `CompilerOptions`, `Data`",
        "documented: `input N`; relative to the executable; any number; usable",
        "as parsed: `input,N`; relative to the XML file; only the first; refused",
    )
    unpadded = "ic3ih5oc8oh5kh3ph0"
    printer = (
        "benchdnn prints no padding of 0, even where its parser then deduces another.",
        f"Print `{unpadded}`",
        '`ic3ih5oc8oh5kh3n"wip"`, which reads back with ph = 1',
        f"`{parse_descriptor(unpadded)}`",
    )
    rows = [*_blocked_errata(), *_index_select_errata(), *_other_cldnn_errata(), *_onednn_errata()]
    numbered = ((f"K{number}", *row) for number, row in enumerate([*rows, custom_layers, printer], 1))
    return table(("erratum", "defect", "reproducer", "upstream", "right"), numbered)


BLOCKS: dict[str, Callable[[], str]] = {
    "kernel-abilities": abilities,
    "selection-example": selection_example,
    "merge-example": merge_example,
    "block-example": block_example,
    "index-select-example": index_select_example,
    "sse42-example": sse42_example,
    "descriptor-example": descriptor_example,
    "kernel-errata": errata,
}
