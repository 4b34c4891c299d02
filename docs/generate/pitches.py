"""The tables and examples of the specification that come from the pitch rules."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from tables import answer, both, named, numbers, table

from pitchspec.harness.report.picture import coordinates
from pitchspec.reference import ApiLayout, HostTensor, Tensor, merge, merged, merges_bytewise, reinterpretable
from pitchspec.reference.layouts.formats import FORMATS, Format
from pitchspec.reference.ops.winograd import transform_output, weights_tensor

_FAULTS = {
    "L1": "Building three layouts stores a fifth pitch",
    "L2": "`bf8_xy16` rounds y to 8 and F·B to 16",
    "L3": "`b_fs_yx_fsv4` does not round f",
    "L4": "Added spatial axes get size 0",
    "L5": "Six axes are permuted",
    "L6": "Locally connected weights overlap",
    "L7": "An assertion guards transforms, and fails on five axes",
    "L8": "Flatten loses the offset and the span",
    "L9": "Flatten refuses evenly spaced data",
    "L10": "Conversion rounds x and y for f and b",
    "L11": "Conversion does not round `bs_f_…` or `bf8_xy16`, and takes `bs_x_bsv16` for `bs_f_bsv16__af8`",
    "L12": "`byx8_f4` exchanges x and y",
    "L13": "Padding of blocked formats is never refused, and host and device disagree on it",
    "L14": "Three weights formats round too little",
    "L15": "Different bytes pass for reinterpretable",
    "L16": "Equal bytes do not",
    "L17": "Merging copies bytes end to end, into a target that may be too small or ordered otherwise",
    "L18": "The reorder takes its source's block size from its target",
    "L19": "Fused Winograd weights may end in part of a block",
    "L20": "Blocks of `…fbxyb` overlap",
    "L21": "An image is allocated transposed",
    "L22": "Only the first I rows of an image are written",
    "L23": "Leaving the Winograd domain skips an odd last column",
    "L24": "Converting weights pairs axes by position",
    "L25": "The size type's own offset function multiplies by the wrong axis; layouts have no strict order",
}


def _summary(host: HostTensor) -> str:
    return f"`{host.layout}` {host.shape}, pitches {coordinates(host.pitches)}, first {host.first}, span {host.span}"


def _rounding(entry: Format) -> str:
    layout = entry.layout
    if layout.image or layout.winograd:
        return "–"
    slots = entry.slots(layout)
    return ", ".join(f"{slots.get(s, s)}→{n}" for s, n in layout.multiples.items() if n > 1) or "–"


def _format_row(entry: Format) -> Sequence[str]:
    layouts = (
        "–" if not name else "same" if name == entry.name else f"`{name}`" for name in (entry.data, entry.weights)
    )
    return f"`{entry.name}`", " ".join(entry.order), _rounding(entry), *layouts


def formats() -> str:
    head = "format", "pitch order", "rounding in the linear size", "as data", "as weights"
    return table(head, map(_format_row, FORMATS.values()))


def host_example() -> str:
    shape = 2, 3, 2, 5
    tensors = [Tensor("bfyx", shape, {"x": 1}, {"y": 2}), Tensor("b_fs_yx_fsv4", shape), Tensor("bf8_xy16", shape)]
    hosts = ((tensor, tensor.host()) for tensor in tensors)
    rows = ((named(t), coordinates(h.pitches), coordinates(h.upper), h.first, h.span) for t, h in hosts)
    return table(("tensor", "pitches", "upper padding", "first", "span"), rows)


def transform_example() -> str:
    def row(tensor: Tensor, layout: str) -> Sequence[str]:
        return named(tensor), f"`{layout}`", answer(lambda: tensor.transform(layout).shape)

    data, filters = Tensor("bfyx", (2, 3, 4, 5), {"x": 1}), Tensor("oiyx", (8, 2, 3, 3))
    cases = [(data, "byxf"), (data, "fb"), (data, "brfyx"), (Tensor("bf", (2, 6)), "yxfb")]
    return table(("from", "to", "shape"), (row(*case) for case in [*cases, (filters, "winograd_2x3_s1_weights")]))


def flatten_example() -> str:
    def row(tensor: Tensor) -> Sequence[str]:
        return named(tensor), numbers(tensor.offsets()[0]), answer(lambda: _summary(tensor.flatten()))

    shape = 2, 2, 1, 2
    tensors = [Tensor("bfyx", shape, {"f": 1}), Tensor("bfyx", shape, {"x": 1}), Tensor("fyxb", shape)]
    return table(("tensor", "addresses at b=0", "flattened"), map(row, [*tensors, Tensor("byxf", shape)]))


def api_example() -> str:
    api = ApiLayout("bfyx", {"b": 2, "f": 4, "y": 2, "x": 3}, lower={"x": 1}, dtype="f16")
    rows = [
        ("`pitches()`", coordinates(api.pitches())),
        ("`offset(f=1, x=-1)`", api.offset(f=1, x=-1)),
        ("`linear_size()`, `bytes()`", f"{api.linear_size()}, {api.bytes()}"),
        ("`to_data(split=2)`", _summary(api.to_data(split=2))),
        ("`to_data(view_offset={'f': 1})`", _summary(api.to_data(view_offset={"f": 1}))),
    ]
    return table((f"`{api}`", "answer"), rows)


def reinterpret_example() -> str:
    pairs = [
        (Tensor("byxf", (1, 8, 2, 2)), Tensor("nChw8c", (1, 8, 2, 2))),
        (Tensor("byxf", (1, 16, 2, 2)), Tensor("nChw8c", (1, 16, 2, 2))),
        (Tensor("bfyx", (1, 3, 1, 1), upper={"f": 5}), Tensor("nChw8c", (1, 3, 1, 1))),
        (Tensor("bfyx", (1, 3, 1, 1)), Tensor("nChw8c", (1, 3, 1, 1))),
    ]
    return table(("a", "b", "reinterpretable"), ((named(a), named(b), reinterpretable(a, b)) for a, b in pairs))


def merge_example() -> str:
    def row(part: Tensor) -> Sequence[object]:
        buffers = [part.pack([[1, 2]]), part.pack([[3, 4]])]
        return (
            named(part),
            " and ".join(map(numbers, buffers)),
            numbers(merge(buffers, part)),
            merges_bytewise(part, 2),
        )

    parts = (Tensor(layout, (1, 2)) for layout in ("oi", "io", "os_i_osv2"))
    return table(("part", "buffers", "merged", "bytewise"), map(row, parts))


def _host_errata() -> Iterable[Sequence[object]]:
    def host(layout: str, shape: Sequence[int]) -> tuple[str, str]:
        return both(lambda u: Tensor(layout, shape).host(u).span)

    def transformed(source: str, shape: Sequence[int], target: str) -> tuple[str, str]:
        return both(lambda u: Tensor(source, shape).transform(target, u).shape)

    def flattened(tensor: Tensor) -> Sequence[str]:
        return f"flatten {named(tensor)}", *both(lambda u: _summary(tensor.flatten(u)))

    local = Tensor("bf_lyx_yx", {"i": 2, "lx": 3})
    yield "L1", "`byxf_af32`, `byx8_f4` or `fs_bs_yx_bsv4_fsv32`, any shape", "writes past a heap block", "four pitches"
    yield "L2", "span of (2, 1, 1, 1)", *host("bf8_xy16", (2, 1, 1, 1))
    yield "L3", "span of (1, 1, 1, 2)", *host("b_fs_yx_fsv4", (1, 1, 1, 2))
    yield "L4", "`bf` (2, 6) to `bfyx`", *transformed("bf", (2, 6), "bfyx")
    shape = 2, 3, 6, 7, 4, 5
    yield "L5", f"`bf_lyx_yx` {shape} to itself", *transformed("bf_lyx_yx", shape, "bf_lyx_yx")
    yield "L6", f"pitch of i in {named(local)}", *both(lambda u: local.host(u).pitches["i"])
    yield "L7", "`brfyx` to itself", *transformed("brfyx", (1, 2, 3, 4, 5), "brfyx")
    yield "L8", *flattened(Tensor("bfyx", (1, 2, 1, 2), {"f": 1}))
    yield "L9", *flattened(Tensor("bfyx", (1, 1, 2, 2), upper={"y": 1}))


def _api_errata() -> Iterable[Sequence[object]]:
    def converted(format: str, **size: int) -> Sequence[str]:
        return f"span of `{format}` {coordinates(size)}", *both(
            lambda u: ApiLayout(format, size).to_data(upstream=u).span
        )

    def compared(a: str, b: str, /, **size: int) -> Sequence[str]:
        verdicts = both(lambda u: reinterpretable(ApiLayout(a, size), ApiLayout(b, size), u))
        return f"`{a}` and `{b}`, {coordinates(size)}", *verdicts

    wide, ring = ApiLayout("byx8_f4", {"b": 2, "f": 4, "x": 8}), {"y": 1, "x": 1}
    padded = ApiLayout("byx8_f4", {"f": 4, "y": 3, "x": 3}, ring, ring)
    unaligned, local = ApiLayout("os_is_yx_isa8_osv8_isv4", {"b": 8, "f": 2}), ApiLayout("bf_lyx_yx", {"lx": 2})
    yield "L10", *converted("fs_bs_yx_bsv4_fsv32", x=2)
    yield "L11", *converted("bs_xs_xsv8_bsv8", b=9)
    yield "L12", "shape of b=2 f=4 x=8 as data", *both(lambda u: wide.to_data(upstream=u).shape)
    yield "L13", "linear size of `byx8_f4` f=4 y=3 x=3, y and x padded by 1 on both sides", *both(padded.linear_size)
    yield "L14", f"linear size of `{unaligned.format}` b=8 f=2", *both(unaligned.linear_size)
    yield "L15", *compared("bfyx", "os_iyx_osv16", b=16, f=2)
    yield "L16", *compared("byxf", "b_fs_yx_fsv4", f=4, x=2)
    yield (
        "L17",
        "linear size of the target for two `bf_lyx_yx` lx=2",
        *both(lambda u: merged(local, 2, u).linear_size(u)),
    )


def _other_errata() -> Iterable[Sequence[object]]:
    """Upstream's kernels are not reproduced here, so their answers are the ones observed."""
    blocked, fbxyb = (
        Tensor("os_iyx_osv16", (2, 2, 1, 1)),
        weights_tensor("image_2d_weights_winograd_6x3_s1_fbxyb", 32, 1),
    )
    c4, c1 = Tensor("image_2d_weights_c4_fyx_b", (2, 1, 1, 1)), Tensor("image_2d_weights_c1_b_fyx", (1, 1, 1, 2))
    row, mixed = (
        np.arange(1, 8).reshape(1, 1, 1, 7),
        ApiLayout("os_is_y_x8_osv8_isv4", {"b": 2, "f": 5, "y": 7, "x": 11}),
    )
    yield "L18", f"slots read from {named(blocked)} into `oiyx`", "0 1 2 3", numbers(blocked.offsets())
    yield (
        "L19",
        "`winograd_2x3_s1_fused_weights`, O=1, I=2",
        "24 values in 12 slots",
        answer(lambda: weights_tensor("winograd_2x3_s1_fused_weights", 1, 2)),
    )
    yield "L20", "pixels written for O=32, I=1", 528, np.unique(fbxyb.offsets()).size
    yield "L21", f"width, height and channels of {named(c4)}", (2, 1, 4), c4.image
    yield "L22", f"rows written of {named(c1)}", 1, c1.span // c1.sizes["o"]
    yield "L23", f"the row {numbers(row)}", "6 -5, then nothing", numbers(transform_output(row))
    yield "L24", f"shape of `{mixed.format}` b=2 f=5 y=7 x=11", *both(lambda u: mixed.to_weights(u).shape)
    yield "L25", "b=1 in `bfyx` b=2 f=3", 6, ApiLayout("bfyx", {"b": 2, "f": 3}).offset(b=1)


def layout_errata() -> str:
    found = (*_host_errata(), *_api_errata(), *_other_errata())
    rows = ((erratum, _FAULTS[str(erratum)], *cells) for erratum, *cells in found)
    return table(("erratum", "fault", "reproducer", "upstream", "right"), rows)


BLOCKS: dict[str, Callable[[], str]] = {
    "host-example": host_example,
    "transform-example": transform_example,
    "flatten-example": flatten_example,
    "api-formats": formats,
    "api-example": api_example,
    "reinterpret-example": reinterpret_example,
    "weights-merge-example": merge_example,
    "layout-errata": layout_errata,
}
