"""Identity, reinterpretation and merging, against upstream's verdicts and against brute force."""

import itertools
import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pitch_vectors import padding_is_allowed

from pitchspec.reference import (
    ApiLayout,
    Layout,
    SpecError,
    Tensor,
    identical,
    merge,
    merged,
    merges_bytewise,
    reinterpretable,
)
from pitchspec.reference.layouts import names
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.pitches.steps import EVERY, Beat, Line, paired_pieces
from support import vectors

BUFFERS = [name for name, layout in CATALOGUE.items() if not (layout.image or layout.winograd)]
# Blocks so small that tiny shapes carry, and twins of the catalogue's fused, mirrored and odd-column layouts.
GRAMMAR = [
    *("b_fs_yx_fsv2", "b_fs_yx_fsv3", "bfy_xs_xsv2", "bf_xs_y_xsv2", "bf_xs_y_xsv3", "bs_fs_yx_bsv2_fsv2", "nChw8c"),
    *("b_fs_yx_fsa2_fsv2", "bfyx__ax2", "bfyx__af4", "b_fs_y_xs_fsv8_xsv16", "b_fs_ys_x_fsv8_ysv16", "oiyx__ax4"),
    *(
        "iy_xs_os_xsv2_osv16__ao32",
        "iy_xs_os_xsv2_osv32",
        "iy_xs_os_xsv2_osv16",
        "iy_xs_os_xsv2_osv8",
        "bfzyx",
        "goiyx",
    ),
]
DECLARED = ["o iyx", "o iyx/2 iyx%2", "iyx/4 o iyx%4", "iyx/6 o iyx%6", "i yx/3 o yx%3", "i yx/2 o yx%2", "o i -yx"]
DECLARED += ["o i -y -x", "o i -x/2 y -x%2", "o i -yx/4 -yx%4", "i -yx/2 o -yx%2", "i -y -x/2 o -x%2", "b f x%2 y x/2"]
DECLARED += ["i -yx/4 o -yx%4", "b f/2 yx/5 f%2 yx%5"]
SHAPES = 60
SIZES = [1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 9, 16, 17, 32]


@pytest.fixture
def layouts(monkeypatch):
    """Layouts of every sort. Those declared here are forgotten afterwards."""
    monkeypatch.setattr(names, "_added", {})
    declared = [names.add_layout(Layout(f"declared{n}", digits)) for n, digits in enumerate(DECLARED)]
    yield [*map(names.find_layout, dict.fromkeys(BUFFERS + GRAMMAR)), *declared]
    names._parse.cache_clear()


def tensors_of_one_shape(layouts, chance):
    """The shape in every layout that has room for it, without padding and with some."""
    b, f, y, x = (chance.choice(SIZES) for _ in range(4))
    while b * f * y * x > 600:
        b, f, y, x = (chance.choice(SIZES) for _ in range(4))
    pads = [{chance.choice("bfyx"): chance.choice([0, 1, 1, 2, 3, 4])} for _ in range(4)]
    for layout, lower, upper in itertools.product(layouts, [{}, *pads[:2]], [{}, *pads[2:]]):
        sizes = dict(zip("oiyx" if layout.kind == "weights" else "bfyx", (b, f, y, x), strict=True))
        fits = all(axis in layout.axes for axis, size in sizes.items() if size > 1)
        if fits and {*lower, *upper} <= set(layout.padded_axes):
            yield Tensor(layout.name, sizes, lower, upper)


@pytest.mark.rule("pitch.reinterpret")
def test_reinterpretable_means_that_every_address_agrees(layouts):
    chance, verdicts = random.Random(0), Counter()
    for _ in range(SHAPES):
        # Tensors that differ in span or first address are told apart at once, and would teach nothing.
        rivals = {}
        for tensor in tensors_of_one_shape(layouts, chance):
            rivals.setdefault((tensor.span, tensor.offset()), {})[tensor] = tensor.offsets().tobytes()
        pairs = [pair for group in rivals.values() for pair in itertools.combinations(group.items(), 2)]
        for (a, mine), (b, theirs) in chance.sample(pairs, min(len(pairs), 100)):
            assert reinterpretable(a, b) == (mine == theirs), (a, b)
            verdicts[mine == theirs] += 1
    assert min(verdicts[True], verdicts[False]) > verdicts.total() / 5


@pytest.mark.rule("pitch.reinterpret")
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("iy_xs_os_xsv2_osv16__ao32", "iy_xs_os_xsv2_osv8__ao32"),
        ("iy_xs_os_xsv2_osv16__ao32", "iy_xs_os_xsv2_osv32"),
        ("iy_xs_os_xsv2_osv16__ao32", "i_yxs_os_yxsv2_osv16"),
        ("iy_xs_os_xsv2_osv16", "i_yxs_os_yxsv2_osv16"),
        ("os_iyx_osv16", "os_iyx_osv16_rotate_180"),
        ("bf8_xy16", "b_fs_y_xs_fsv8_xsv16"),
        ("bf8_xy16", "bfyx"),
    ],
)
def test_irregular_layouts_agree_with_their_neighbours_on_some_shapes_only(a, b):
    verdicts = set()
    for shape in itertools.product([1, 9, 17, 32], [1, 8], [1, 2, 4], [1, 2, 3, 4, 16]):
        one, other = Tensor(a, shape), Tensor(b, shape)
        same = one.span == other.span and np.array_equal(one.offsets(), other.offsets())
        assert reinterpretable(one, other) == reinterpretable(other, one) == same, shape
        verdicts.add(same)
    assert verdicts == {True, False}


@pytest.mark.rule("pitch.reinterpret")
@given(
    st.integers(1, 40), *[st.integers(1, 12).flatmap(lambda n: st.builds(Beat, st.just(n), st.integers(0, n - 1)))] * 2
)
def test_shared_beats_are_counted_exactly(size, a, b):
    assert a.shared(b, size) == sum(p % a.period == a.phase and p % b.period == b.phase for p in range(1, size))


def walked(piece):
    """The addresses that a piece stands for, found by taking its steps one by one."""
    addresses = np.array([piece.first])
    for line in piece.lines:
        steps = [sum(n for beat, n in line.jumps.items() if p % beat.period == beat.phase) for p in range(1, line.size)]
        addresses = np.add.outer(addresses, np.cumsum([0, *steps])).ravel()
    return addresses.tolist()


@pytest.mark.rule("pitch.reinterpret")
def test_steps_retrace_the_addresses(layouts):
    chance = random.Random(2)
    shapes = [(2, 2, 3, 2), (2, 3, 2, 3), (17, 1, 2, 5), (1, 2, 7, 6)]
    tensors = [Tensor(layout.name, shape) for layout in layouts for shape in shapes if len(layout.axes) == 4]
    for tensor in itertools.chain(tensors, *(tensors_of_one_shape(layouts, chance) for _ in range(4))):
        offsets, pieces = tensor.offsets(), [piece for piece, _ in paired_pieces(tensor, tensor)]
        boxes = [offsets] if len(pieces) == 1 else [offsets[..., -1], offsets[..., :-1]]
        assert list(map(walked, pieces)) == [box.ravel().tolist() for box in boxes], tensor


@pytest.mark.rule("pitch.reinterpret")
def test_a_fused_block_that_never_fills_is_no_block(layouts):
    fused = layouts[-1].name
    assert reinterpretable(Tensor(fused, (1, 1, 2, 2)), Tensor("bfyx", (1, 1, 2, 2), upper={"y": 3}))
    assert not reinterpretable(Tensor(fused, (1, 1, 3, 2)), Tensor("bfyx", (1, 1, 3, 2), upper={"y": 7}))


@pytest.mark.rule("pitch.reinterpret")
def test_lines_match_by_their_steps_and_not_by_their_spelling():
    assert Line(9, {EVERY: 1, Beat(2, 0): 5}).matches(Line(9, {EVERY: 6, Beat(2, 1): -5}))
    assert Line(5, {Beat(4, 3): 2}).matches(Line(5, {Beat(3, 0): 2}))
    assert not Line(7, {Beat(4, 3): 2}).matches(Line(7, {Beat(3, 0): 2}))


@pytest.mark.rule("pitch.identical", "pitch.reinterpret")
def test_verdicts_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/identical"):
        a, b = ApiLayout(**case["a"]), ApiLayout(**case["b"])
        assert [identical(a, b), reinterpretable(a, b, upstream=True)] == case["upstream"], case
        if case["right_reinterpretable"] is not None:
            assert reinterpretable(a, b) == case["right_reinterpretable"], case
        elif padding_is_allowed(case["a"]) and padding_is_allowed(case["b"]):
            # Drop 13.1 gave no address to b_fs_yx_fsv4 with a padded b or f.
            one, other = a.tensor(), b.tensor()
            assert reinterpretable(a, b) == (one.span == other.span and np.array_equal(one.offsets(), other.offsets()))
        else:
            with pytest.raises(SpecError, match=r"layout\.padding"):
                reinterpretable(a, b)


@pytest.mark.rule("pitch.identical", "pitch.reinterpret")
def test_tensors_and_api_layouts_can_be_mixed():
    tensor, api = Tensor("bfyx", (16, 2, 1, 1)), ApiLayout("bfyx", {"b": 16, "f": 2})
    assert identical(tensor, api) and identical(tensor, Tensor("bfyx", {"b": 16, "f": 2}))
    assert not identical(tensor, ApiLayout("bfyx", api.size, fill=1))
    assert not identical(tensor, Tensor("nchw", tensor.shape))
    assert reinterpretable(api, Tensor("oi", (16, 2)))
    blocked = Tensor("os_iyx_osv16", tensor.shape)
    assert (reinterpretable(tensor, blocked), reinterpretable(tensor, blocked, upstream=True)) == (False, True)
    with pytest.raises(SpecError, match=r"pitch\.reinterpret"):
        reinterpretable(tensor, Tensor("nChw8c", tensor.shape), upstream=True)


@pytest.mark.rule("pitch.reinterpret")
@pytest.mark.parametrize(
    "other",
    [
        Tensor("bfyx", (1, 1, 1, 4), upper={"x": 1}, dtype="i32"),
        Tensor("bfyx", (1, 1, 4, 1), upper={"y": 1}),
        Tensor("bfyx", (1, 1, 1, 4), upper={"x": 2}),
        Tensor("bfyx", (1, 1, 1, 4), lower={"x": 1}),
        Tensor("winograd_2x3_s1_data", (1, 1, 1, 4), upper={"x": 1}),
    ],
    ids=["type", "axis", "span", "first", "domain"],
)
def test_equal_steps_are_not_enough(other):
    assert not reinterpretable(Tensor("bfyx", (1, 1, 1, 4), upper={"x": 1}), other)


def copies_land_in_place(part, count):
    target = merged(part, count)
    copies = [part.offsets() + n * part.span for n in range(count)]
    axis = part.axes.index("o" if "o" in part.axes else "b")
    return target.span == count * part.span and np.array_equal(target.offsets(), np.concatenate(copies, axis))


@pytest.mark.rule("pitch.merge", "pitch.bytewise")
def test_merge_targets_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/merge"):
        part, count, upstreams = ApiLayout(**case["layout"]), case["split"], case["upstream"]
        target = merged(part, count, upstream=True)
        assert target == ApiLayout(upstreams["format"], upstreams["size"]), case
        if "part" in upstreams:
            lengths = part.linear_size(upstream=True), target.linear_size(upstream=True)
            assert (*lengths, count * lengths[0]) == (upstreams["part"], upstreams["allocated"], upstreams["written"])
        positions = {slot: part.size[slot] for slot in ("ly", "lx")}
        assert merged(part, count) == ApiLayout(upstreams["format"], upstreams["size"] | positions), case
        right = merges_bytewise(part, count)
        assert right == copies_land_in_place(part.tensor(), count), case
        if "concat_is_right" in case:
            # This judges upstream's own copy, which also fails where its lengths are wrong (L14, L17).
            assert case["concat_is_right"] == (right and lengths == (part.linear_size(), count * part.linear_size())), (
                case
            )


@pytest.mark.rule("pitch.merge", "pitch.bytewise")
def test_merging_concatenates_values_and_only_sometimes_bytes(layouts):
    chance, verdicts = random.Random(1), Counter()
    for _ in range(SHAPES):
        for part in chance.sample(list(tensors_of_one_shape(layouts, chance)), 15):
            count, axis = chance.randint(1, 3), int("g" in part.axes)
            values = np.arange(1, count * part.count + 1).reshape(count, *part.shape)
            buffer = merge([part.pack(group, fill=-1) for group in values], part)
            assert np.array_equal(buffer, merged(part, count).pack(np.concatenate(values, axis))), part
            right = copies_land_in_place(part, count)
            assert merges_bytewise(part, count) == right, (part, count)
            verdicts[right] += count > 1
    assert min(verdicts[True], verdicts[False]) > verdicts.total() / 10


@pytest.mark.rule("pitch.merge")
def test_what_cannot_be_merged_is_refused():
    part = Tensor("oi", (2, 3))
    for attempt, label in [
        (lambda: merged(part, 0), "pitch.merge"),
        (lambda: merge([], part), "pitch.merge"),
        (lambda: merge([np.zeros(5)], part), "layout.pack"),
        (lambda: merged(ApiLayout("os_iyx_osv16", {}, upper={"x": 1}), 2), "layout.padding"),
    ]:
        with pytest.raises(SpecError, match=label):
            attempt()


@pytest.mark.rule("pitch.reinterpret", "pitch.bytewise", "layout.limit")
def test_a_trillion_elements_are_compared_without_being_visited():
    tracemalloc.start()
    long = (1, 10**12, 1, 1)
    assert reinterpretable(Tensor("nChw8c", long), Tensor("b_fs_yx_fsv1000000", long))
    assert reinterpretable(Tensor("bf8_xy16", (10**4, 8, 10**6, 16)), Tensor("nChW8c16w", (10**4, 8, 10**6, 16)))
    wide = (1, 10**12, 1, 2)
    assert not reinterpretable(Tensor("b_fs_yx_fsv250000000000", wide), Tensor("b_fs_yx_fsv500000000000", wide))
    part = Tensor("os_iyx_osv16", (16000, 10**6, 10, 10))
    assert merges_bytewise(part, 10**6)
    with pytest.raises(SpecError, match=r"layout\.limit"):
        merge([[0]] * 2, part)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6
