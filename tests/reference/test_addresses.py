"""True addresses, against upstream's device functions and oneDNN's reorders."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.reference import Layout, Region, SpecError, Tensor
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.names import COMMON_NAMES, find_layout
from support import digest, vectors


@st.composite
def small_tensors(draw):
    layout = find_layout(draw(st.sampled_from([*CATALOGUE, *COMMON_NAMES])))
    sizes = {axis: draw(st.sampled_from([1, 2, 3])) for axis in layout.axes}
    sizes[draw(st.sampled_from(layout.axes))] = draw(st.integers(1, 35))
    pads = st.fixed_dictionaries({axis: st.integers(0, 2) for axis in layout.padded_axes})
    return Tensor(layout.name, sizes, {} if layout.upper_only else draw(pads), draw(pads))


@pytest.mark.rule("layout.catalogue")
def test_the_catalogue_has_upstreams_layouts_and_axis_orders():
    cases = vectors("cldnn/layouts")
    assert {case["layout"] for case in cases} == set(CATALOGUE)
    for case in cases:
        layout = CATALOGUE[case["layout"]]
        assert (layout.kind, list(layout.host_axes[::-1])) == (case["kind"], case["axes_innermost_first"])


@pytest.mark.rule("layout.address", "layout.span", "layout.padding")
def test_addresses_and_spans_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/address"):
        arguments = case["layout"], case["shape"], case.get("lower"), case.get("upper")
        if "span" in case:
            tensor = Tensor(*arguments)
            assert tensor.span == case["span"], case
            assert digest(tensor.offsets()) == case.get("right_offsets", case["upstream"]["offsets"])["sha256"], case
        elif case["layout"] == "b_fs_yx_fsv4":
            # Drop 13.1 ignored these paddings; the rule in force honours them.
            tensor = Tensor(*arguments)
            b, f, y, x = np.indices(tensor.shape) + np.reshape(list(tensor.lower.values()), (4, 1, 1, 1, 1))
            _, features, rows, columns = (tensor.lower[a] + tensor.sizes[a] + tensor.upper[a] for a in "bfyx")
            right = (((b * -(-features // 4) + f // 4) * rows + y) * columns + x) * 4 + f % 4
            assert np.array_equal(tensor.offsets(), right)
        else:
            with pytest.raises(SpecError, match=r"layout\.padding"):
                Tensor(*arguments)


@pytest.mark.rule("name.onednn")
def test_tags_give_onednns_offsets():
    for case in vectors("kernels/onednn_offsets"):
        tensor = Tensor(case["tag"], case["dims"])
        assert (tensor.span, tensor.offsets().ravel().tolist()) == (case["size"], case["offsets"]), case["id"]


@pytest.mark.rule("layout.image")
def test_images_have_upstreams_size_and_pixels():
    for case in vectors("cldnn/image"):
        tensor = Tensor(case["layout"], case["shape"])
        assert tensor.image == tuple(case["image"][key] for key in ("width", "height", "channels"))
        pixels = tensor.pack(np.arange(1, tensor.count + 1).reshape(tensor.shape))
        if "L22" in case.get("errata", []):
            pixels[tensor.sizes["i"] * tensor.sizes["o"] :] = -(2**31)  # Upstream wrote the first I rows only.
        assert digest(pixels) == case["upstream_pixels"]["sha256"], case


@pytest.mark.rule("layout.pack")
@given(small_tensors())
def test_packing_puts_each_element_at_its_own_address(tensor):
    values = np.arange(1, tensor.count + 1).reshape(tensor.shape)
    buffer = tensor.pack(values, fill=-1)
    assert np.array_equal(buffer[tensor.offsets()], values)
    assert (buffer == -1).sum() == tensor.span - tensor.count
    assert np.array_equal(tensor.unpack(buffer), values)
    assert not np.shares_memory(tensor.unpack(buffer), buffer)
    assert np.array_equal(tensor.regions() == Region.DATA, buffer > 0)


@given(small_tensors())
def test_a_view_of_a_plain_layout_reaches_each_elements_address(tensor):
    buffer = np.arange(tensor.span)
    if tensor.definition.plain:
        assert np.array_equal(view := tensor.view(buffer), tensor.offsets()) and np.shares_memory(view, buffer)
    else:
        with pytest.raises(SpecError, match="plain layout"):
            tensor.view(buffer)


@pytest.mark.rule("layout.regions")
@given(small_tensors(), st.data())
def test_locating_a_slot_undoes_addressing_it(tensor, data):
    regions = tensor.regions()
    for offset in data.draw(st.lists(st.integers(0, tensor.span - 1), min_size=8, max_size=8)):
        region, at = tensor.locate(offset)
        assert region == regions[offset]
        if region == Region.DATA:
            assert tensor.offset(**at) == offset


@pytest.mark.rule("layout.regions")
def test_the_spare_lanes_of_a_padding_pixel_are_padding():
    tensor = Tensor("b_fs_yx_fsv4", {"f": 2}, lower={"f": 1, "x": 1})
    assert "".join("dtp"[region] for region in tensor.regions()) == "pppp" + "pddt"


@pytest.mark.rule("name.openvino")
def test_lower_padding_is_added_before_a_coordinate_is_split():
    tensor = Tensor("bs_fs_yx_bsv2_fsv16", (3, 20, 1, 2), lower={"f": 14, "b": 1})
    assert tensor.span == 4 * 48 * 2
    for b, f, x in itertools.product(range(3), range(20), range(2)):
        right = ((((b + 1) // 2 * 3 + (f + 14) // 16) * 2 + x) * 2 + (b + 1) % 2) * 16 + (f + 14) % 16
        assert tensor.offset(b=b, f=f, x=x) == right


@pytest.mark.rule("layout.limit")
def test_a_trillion_elements_can_be_queried_but_not_built():
    tracemalloc.start()
    tensor = Tensor("b_fs_yx_fsv16", (1000, 1000, 1000, 1000))
    last = {"b": 999, "f": 999, "y": 999, "x": 999}
    assert tensor.span == 1008 * 10**9
    assert tensor.locate(tensor.offset(**last)) == (Region.DATA, last)
    for build in (tensor.offsets, tensor.regions, lambda: tensor.pack(0), lambda: tensor.unpack(0)):
        with pytest.raises(SpecError, match=r"layout\.limit"):
            build()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.rule("layout.shape", "layout.digits", "type.name")
@pytest.mark.parametrize(
    ("attempt", "label"),
    [
        (lambda: Tensor("bfyx", (1, 2, 3)), "layout.shape"),
        (lambda: Tensor("bfyx", {"z": 2}), "layout.shape"),
        (lambda: Tensor("bfyx", {"x": 0}), "layout.shape"),
        (lambda: Tensor("bfyx", {"x": 1.5}), "layout.shape"),
        (lambda: Tensor("bfyx", {}, lower={"x": -1}), "layout.shape"),
        (lambda: Tensor("bfyx", {}, dtype="f80"), "type.name"),
        (lambda: Tensor("winograd_2x3_s1_data", {}, lower={"x": 1}), "layout.padding"),
        (lambda: Tensor("bf", (2, 2)).pack(np.zeros(4)), "layout.pack"),
        (lambda: Tensor("bf", (2, 2)).unpack(np.zeros(5)), "layout.pack"),
        (lambda: Tensor("bf", (2, 2)).offset(f=2), "layout.address"),
        (lambda: Tensor("bf", (2, 2)).locate(4), "layout.address"),
        (lambda: Layout("gap", "b f/8 f%4"), "layout.digits"),
        (lambda: Layout("headless", "b f%4"), "layout.digits"),
        (lambda: Layout("twice", "b f y yx"), "layout.digits"),
        (lambda: Layout("stranger", "b j"), "layout.digits"),
        (lambda: Layout("half_mirrored", "b f -x/2 x%2"), "layout.digits"),
    ],
)
def test_nonsense_is_refused_under_its_rule(attempt, label):
    with pytest.raises(SpecError) as refusal:
        attempt()
    assert refusal.value.label == label
