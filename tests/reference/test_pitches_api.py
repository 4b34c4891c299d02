"""The 30 API formats: their measures and conversions, against upstream's and against true addresses."""

import numpy as np
import pytest
from pitch_vectors import describes, padding_is_allowed

from pitchspec.reference import ApiLayout, SpecError, Tensor
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.formats import FORMATS
from pitchspec.reference.upstream.api import order
from support import vectors

ADDRESSED_BY_PITCHES = {"bfyx", "yxfb", "byxf", "fyxb", "byxf_af32", "byx8_f4", "winograd_2x3_s1_data"}


def refused(label):
    return pytest.raises(SpecError, match=f"^{label}:")


@pytest.mark.rule("api.format", "api.data", "api.weights")
def test_formats_have_upstreams_orders_and_layouts():
    cases = vectors("cldnn/formats")
    assert {case["format"] for case in cases} == set(FORMATS)
    for case in cases:
        name, api = case["format"], ApiLayout(case["format"], {})
        slot_of = dict(zip(case["slot_order"], ("b", "f", "x", "y", "lx", "ly"), strict=False))
        assert order(api.definition) == tuple(slot_of[letter] for letter in case["order"]), case
        assert api.definition.order == (tuple(case["order"]) if name == "byx8_f4" else order(api.definition))
        data, weights = case["to_data_layout"], case["to_weights_layout"]
        for convert, layout, is_fallback, label in (
            (api.to_data, data, data == "bfyx" != name or name == "bs_x_bsv16", "api.data"),
            (api.to_weights, weights, weights == "oi", "api.weights"),
        ):
            assert convert(upstream=True).layout == layout
            if is_fallback:
                with refused(label):
                    convert()
            else:
                assert convert().layout == layout


@pytest.mark.rule("api.format")
def test_a_layout_maps_back_to_a_format_with_its_addresses():
    corrected = {"bs_f_bsv16__af8": "bs_xs_xsv8_bsv16"} | {n: n for n in ("b_fs_yx_fsv4", "os_is_yx_osv16_isv4")}
    for case in vectors("cldnn/layouts"):
        name, upstreams = case["layout"], case["to_format"]
        assert ApiLayout.format_of(name, upstream=True) == upstreams
        if upstreams == "bfyx" and name not in (*corrected, "bf", "bfyx", "oi", "oiyx"):
            with refused("api.format"):
                ApiLayout.format_of(name)
        else:
            assert ApiLayout.format_of(name) == corrected.get(name, upstreams)
    assert ApiLayout.format_of("nhwc") == "byxf"


def measures(api, probes, upstream):
    def offset(b, f, x, y):
        try:
            return api.offset(b=b, f=f, y=y, x=x, upstream=upstream)
        except SpecError as refusal:
            assert refusal.label == "api.offset"
            return None

    return {
        "pitches": api.pitches(upstream),
        "first": offset(0, 0, 0, 0),
        "linear_size": api.linear_size(upstream),
        "bytes": api.bytes(upstream),
        "offsets": [[at, offset(*at)] for at, _ in probes],
    }


@pytest.mark.rule("api.pitches", "api.offset", "api.linear_size", "api.tensor")
def test_measures_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/api_layout"):
        api, upstreams = ApiLayout(**case["layout"]), case["upstream"]
        assert measures(api, upstreams["offsets"], upstream=True) == upstreams, case
        if not padding_is_allowed(case["layout"]):
            for query in (api.tensor, api.pitches, api.offset, api.linear_size, api.bytes):
                with refused("layout.padding"):
                    query()
            continue
        right = measures(api, upstreams["offsets"], upstream=False)
        assert "errata" in case or right == upstreams, case
        assert right["linear_size"] == case.get("right_linear_size", upstreams["linear_size"]), case
        assert right["bytes"] * upstreams["linear_size"] == upstreams["bytes"] * right["linear_size"], case
        if api.format in ADDRESSED_BY_PITCHES:
            for (b, f, x, y), offset in right["offsets"]:
                assert offset is None or offset == api.tensor().offset(b=b, f=f, y=y, x=x), case
        else:
            assert (right["pitches"], right["offsets"]) == (upstreams["pitches"], upstreams["offsets"]), case


@pytest.mark.rule("api.data")
def test_data_conversions_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/convert_data"):
        api, view = ApiLayout(**case["layout"]), (case["split"], case["view_offset"])
        assert describes(case["upstream"], api.to_data(*view, upstream=True)), case
        if api.format == "bs_x_bsv16" or not padding_is_allowed(case["layout"]):
            with refused("api.data" if api.format == "bs_x_bsv16" else "layout.padding"):
                api.to_data(*view)
            continue
        host, tensor = api.to_data(*view), api.tensor()
        assert "errata" in case or describes(case["upstream"], host), case
        start = {"f" if len(tensor.axes) == 2 and slot == "x" else slot: n for slot, n in case["view_offset"].items()}
        left = {axis: size - start.get(axis, 0) for axis, size in tensor.sizes.items()}
        assert host.sizes == left | {"f": left["f"] // case["split"]}, case
        assert (host.pitches, host.lower, host.upper) == (tensor.pitches, tensor.lower, tensor.upper), case
        assert api.to_data().span == tensor.span, case
        if api.format in ADDRESSED_BY_PITCHES:
            assert host.first == tensor.offset(**start), case
        if tensor.definition.plain:
            window = tuple(slice(start.get(axis, 0), start.get(axis, 0) + n) for axis, n in host.sizes.items())
            assert np.array_equal(host.unpack(np.arange(tensor.span)), tensor.offsets()[window]), case


@pytest.mark.rule("api.weights")
def test_weights_conversions_are_upstreams_or_the_corrected_ones():
    for case in vectors("cldnn/convert_weights"):
        api = ApiLayout(**case["layout"])
        assert describes(case["upstream"], api.to_weights(upstream=True)), case
        host = api.to_weights()
        if "errata" not in case:
            assert describes(case["upstream"], host), case
            continue
        sizes = {{"b": "o", "f": "i"}.get(slot, slot): n for slot, n in case["layout"]["size"].items()}
        transform = {"x": 8} if api.format.startswith("image_2d_weights_winograd") else {}
        assert host == Tensor(api.format, sizes | transform).host(), case


def api_layout_of(case):
    """The API layout behind a case of address.json, whose axes are named as the kernel sees them."""
    two_axes, exchanged = len(case["shape"]) == 2, case["format"] == "byx8_f4"
    slots = {"f": "x"} if two_axes else {"x": "y", "y": "x"} if exchanged else {}
    per_axis = (case["shape"], case["lower"], case["upper"])
    return ApiLayout(case["format"], *({slots.get(a, a): n for a, n in numbers.items()} for numbers in per_axis))


@pytest.mark.rule("host.pitches", "api.data")
def test_physical_sizes_are_upstreams_or_the_span():
    for case in vectors("cldnn/address"):
        physical = case["upstream"]["physical"]
        if case["via"] == "api":
            assert api_layout_of(case).to_data(upstream=True).span == physical, case
        if "span" in case:
            tensor = Tensor(case["layout"], case["shape"], case.get("lower"), case.get("upper"))
            assert tensor.host().span == case["span"], case
            if case["via"] == "simple" or any([*case["lower"].values(), *case["upper"].values()]):
                assert tensor.host(upstream=True).span == physical, case


@pytest.mark.rule("api.tensor")
def test_a_format_of_data_and_weights_gives_both_the_same_addresses():
    for entry in FORMATS.values():
        if entry.data and entry.weights:
            shape = (17, 9, 2, 3)[: len(CATALOGUE[entry.data].axes)]
            assert np.array_equal(Tensor(entry.data, shape).offsets(), Tensor(entry.weights, shape).offsets())


@pytest.mark.rule("api.size")
def test_an_api_layout_is_a_value_that_prints_as_its_source():
    api = ApiLayout("byxf", {"f": np.int32(2**30), "x": 8}, upper={"y": 1}, dtype="i64", fill=1.5)
    assert eval(repr(api)) in {api}
    assert api.bytes() == 2**37


@pytest.mark.rule("api.format", "api.size", "api.offset", "api.data", "api.weights", "api.tensor")
@pytest.mark.parametrize(
    ("attempt", "label"),
    [
        (lambda: ApiLayout("oiyx", {}), "api.format"),
        (lambda: ApiLayout.format_of("nChw8c", upstream=True), "api.format"),
        (lambda: ApiLayout("bfyx", (1, 2, 3, 4)), "api.size"),
        (lambda: ApiLayout("bfyx", {"o": 2}), "api.size"),
        (lambda: ApiLayout("bfyx", {"x": 0}), "api.size"),
        (lambda: ApiLayout("bfyx", {}, lower={"x": 0.5}), "api.size"),
        (lambda: ApiLayout("bfyx", {}, dtype="f80"), "type.name"),
        (lambda: ApiLayout("bs_x_bsv16", {"f": 2}).tensor(), "api.tensor"),
        (lambda: ApiLayout("bfyx", {}, upper={"lx": 1}).tensor(), "layout.padding"),
        (lambda: ApiLayout("bfyx", {}, upper={"x": 1}).to_weights(), "layout.padding"),
        (lambda: ApiLayout("bfyx", {}).offset(x=0.5), "api.offset"),
        (lambda: ApiLayout("bfyx", {"f": 3}).to_data(split=2), "api.data"),
        (lambda: ApiLayout("bfyx", {"f": 3}).to_data(split=0), "api.data"),
        (lambda: ApiLayout("bfyx", {"f": 3}).to_data(view_offset={"f": 3}), "api.data"),
    ],
)
def test_nonsense_is_refused_under_its_rule(attempt, label):
    with refused(label):
        attempt()
