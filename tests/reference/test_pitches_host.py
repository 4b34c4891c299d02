"""Host tensors, transform and flatten, against upstream's and against brute force."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pitch_vectors import describes

from pitchspec.reference import HostTensor, SpecError, Tensor
from pitchspec.reference.layouts.catalogue import CATALOGUE
from support import vectors

PLAIN = [*(name for name, layout in CATALOGUE.items() if layout.plain), "nhwc", "bfzyx", "fbyx", "xybf", "hwio"]
FLATTENABLE = [name for name in PLAIN if name not in ("brfyx", "bf_lyx_yx")]


def has_wrong_values(case):
    return bool(set(case.get("errata", [])) - {"L1"})


def columns(record):
    """The sizes, pitches, lower and upper paddings of a host tensor in the vectors."""
    return [{dim[0]: dim[column] for dim in record["dims"]} for column in range(1, 5)]


@st.composite
def plain_tensors(draw, layouts):
    layout = Tensor(draw(st.sampled_from(layouts)), {}).definition
    sizes = [draw(st.integers(1, 3)) for _ in layout.axes]
    pads = st.fixed_dictionaries({axis: st.sampled_from([0, 0, 0, 1, 2]) for axis in layout.padded_axes})
    return Tensor(layout.name, sizes, draw(pads), draw(pads))


@pytest.mark.rule("host.pitches")
def test_built_host_tensors_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/simple_dims"):
        tensor = Tensor(case["layout"], case["shape"])
        assert describes(case["upstream"], tensor.host(upstream=True)), case
        if has_wrong_values(case):
            assert tensor.host().span == tensor.span > tensor.offsets().max(), case
        else:
            assert describes(case["upstream"], tensor.host()), case
        if tensor.definition.plain:
            assert np.array_equal(tensor.host().offsets(), tensor.offsets()), case


@pytest.mark.rule("host.pitches")
def test_upstream_answers_for_its_layouts_under_their_other_names():
    assert Tensor("nChw4c", (1, 1, 1, 2)).host(upstream=True) == Tensor("b_fs_yx_fsv4", {"x": 2}).host(upstream=True)


@pytest.mark.rule("host.pitches", "host.offsets")
@given(plain_tensors(PLAIN))
def test_the_host_tensor_of_a_plain_tensor_reads_its_buffer(tensor):
    host, values = tensor.host(), np.arange(tensor.count).reshape(tensor.shape)
    assert (host.first, host.span, host.lower, host.upper) == (tensor.offset(), tensor.span, tensor.lower, tensor.upper)
    assert np.array_equal(host.unpack(tensor.pack(values, fill=-1)), values)
    assert HostTensor.strided(tensor, tensor.pitches) in {host}


@pytest.mark.rule("host.transform")
def test_transforms_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/transform"):
        tensor, target = Tensor(case["src"], case["shape"], case.get("lower"), case.get("upper")), case["dst"]
        if "error" in case["upstream"]:
            with pytest.raises(SpecError, match=r"host\.transform"):
                tensor.transform(target, upstream=True)
        else:
            assert describes(case["upstream"], tensor.transform(target, upstream=True)), case

        errata = set(case.get("errata", []))
        if errata & {"L4", "L5", "L7"}:
            assert tensor.transform(target) == Tensor(target, case["shape"]), case
        elif "error" in case["upstream"]:
            with pytest.raises(SpecError, match=r"host\.transform"):
                tensor.transform(target)
        elif CATALOGUE[target].image and CATALOGUE[target].winograd:
            # Upstream's host tensor stays that of the filter; the image holds the filter's transform.
            assert tensor.transform(target) == Tensor(target, case["shape"] | {"y": 3, "x": 8}), case
        else:
            assert tensor.transform(target) == Tensor(target, columns(case["upstream"])[0]), case
            assert has_wrong_values(case) or describes(case["upstream"], tensor.host().transform(target)), case


@pytest.mark.rule("host.transform")
def test_transform_works_between_grammar_names_and_keeps_the_type():
    assert Tensor("bfzyx", (2, 3, 4, 5, 6), dtype="i8").transform("fb") == Tensor("fb", (2, 360), dtype="i8")
    assert Tensor("oiyx", (2, 3, 4, 5)).transform("ABcd8a8b").sizes == {"o": 2, "i": 3, "y": 4, "x": 5}


@pytest.mark.rule("host.transform")
def test_a_filter_transforms_into_the_tensor_that_upstreams_reorder_writes():
    for case in vectors("cldnn/winograd"):
        if case["kind"] == "weights" and "image" in case:
            image = Tensor("oiyx", case["shape"]).transform(case["layout"]).image
            assert image[:2] == (case["image"]["width"], case["image"]["height"]), case


def source_of(record):
    sizes, pitches, lower, upper = columns(record)
    if not CATALOGUE[record["layout"]].plain:
        return Tensor(record["layout"], sizes).host(upstream=True)
    return HostTensor.strided(Tensor(record["layout"], sizes, lower, upper), pitches, record["view"])


@pytest.mark.rule("host.flatten", "host.pitches")
def test_flattening_is_upstreams_or_the_corrected_one():
    for case in vectors("cldnn/flatten"):
        host = source_of(case["tensor"])
        assert describes(case["tensor"], host), case
        if "error" in case["upstream"]:
            with pytest.raises(SpecError, match=rf"host\.flatten.*{case['upstream']['error']}"):
                host.flatten(upstream=True)
        else:
            assert describes(case["upstream"], host.flatten(upstream=True)), case

        if not case.get("right"):
            with pytest.raises(SpecError, match=r"host\.flatten"):
                host.flatten()
            continue
        flat = host.flatten()
        pitches = {f"{axis}_pitch": flat.pitches[axis] if flat.sizes[axis] > 1 else None for axis in "bf"}
        assert ({"first": flat.first, **pitches}, flat.span) == (case["right"], host.span), case
        if "errata" not in case and case["upstream"]["physical"] == host.span:
            assert describes(case["upstream"], flat), case
        elif "errata" not in case:
            # Upstream forgot padding that lies behind all the data, which the vectors do not count as L8.
            assert (flat.layout, flat.sizes, flat.pitches) == (
                case["upstream"]["layout"],
                *columns(case["upstream"])[:2],
            )


@pytest.mark.rule("host.flatten")
def test_a_tensor_flattens_exactly_when_its_addresses_advance_evenly():
    verdicts = []

    @given(plain_tensors(FLATTENABLE))
    def check(tensor):
        rows = tensor.offsets().reshape(tensor.shape[0], -1)
        verdicts.append(len(set(np.diff(rows[0]))) <= 1)
        if not verdicts[-1]:
            with pytest.raises(SpecError, match=r"host\.flatten"):
                tensor.flatten()
            return
        flat = tensor.flatten()
        assert np.array_equal(flat.offsets(), rows)
        assert (flat.span, tuple(flat.pitches)[::-1]) == (tensor.span, flat.definition.host_axes)
        assert flat.first == flat.view_offset + sum(flat.pitches[axis] * n for axis, n in flat.lower.items())

    check()
    assert 0.15 < np.mean(verdicts) < 0.85


@pytest.mark.rule("layout.limit")
def test_a_trillion_elements_can_be_described_but_not_listed():
    tracemalloc.start()
    tensor = Tensor("bfyx", (1000, 1000, 1000, 1000), lower={"f": 1})
    flat = tensor.flatten()
    assert (flat.shape, flat.first, flat.span) == ((1000, 10**9), 10**6, 1001 * 10**9)
    assert math.prod(flat.transform("yxfb").shape) == 10**12
    far = HostTensor.strided(Tensor("bf", (3, 1)), (2**62, 1))
    for build in (flat.offsets, lambda: flat.unpack([0]), far.offsets):
        with pytest.raises(SpecError, match=r"layout\.limit"):
            build()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.rule("host.pitches", "host.offsets", "host.transform", "host.flatten")
@pytest.mark.parametrize(
    ("attempt", "label"),
    [
        (lambda: HostTensor.strided(Tensor("bf", (2, 3)), {"b": 2, "f": 1}), "host.pitches"),
        (lambda: HostTensor.strided(Tensor("bf", (2, 3)), {"b": 3}), "host.pitches"),
        (lambda: HostTensor.strided(Tensor("bf", (2, 3)), (3, 1), -1), "host.pitches"),
        (lambda: HostTensor.strided(Tensor("os_i_osv16", (2, 3)), (3, 1)), "host.pitches"),
        (lambda: Tensor("nChw8c", {}).host(upstream=True), "host.pitches"),
        (lambda: Tensor("nChw8c", {}).host().offsets(), "host.offsets"),
        (lambda: Tensor("bf", (2, 3)).host().unpack(np.zeros(5)), "host.offsets"),
        (lambda: Tensor("bf", (2, 3)).host().unpack(np.zeros((2, 3))), "host.offsets"),
        (lambda: Tensor("bfyx", {}).transform("oiyx"), "host.transform"),
        (lambda: Tensor("bfyx", {}).transform("bfzyx"), "host.transform"),
        (lambda: Tensor("bfyx", {}).transform("nChw8c", upstream=True), "host.transform"),
        (lambda: Tensor("goiyx", {}).flatten(), "host.flatten"),
        (lambda: Tensor("oiyx", {}).flatten(upstream=True), "host.flatten"),
    ],
)
def test_nonsense_is_refused_under_its_rule(attempt, label):
    with pytest.raises(SpecError) as refusal:
        attempt()
    assert refusal.value.label == label
