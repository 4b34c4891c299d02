"""The two grammars of layout names, and translation between them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.reference import Layout, Region, SpecError, Tensor, add_layout, equivalent_names
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.names import COMMON_NAMES, find_layout


@pytest.mark.rule("name.openvino", "name.onednn")
@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("fs_b_yx_fsv32", "f/32 b y x f%32"),
        ("b_fs_zyx_fsv16", "b f/16 z y x f%16"),
        ("gs_oiyx_gsv16", "g/16 o i y x g%16"),
        ("os_is_yx_osa4_isa8_osv8_isv2", "o/32 i/16 y x o/8%4 i/2%8 o%8 i%2"),
        ("ABcd8b16a2b", "b/16 f/16 y x f/2%8 b%16 f%2"),
        ("nCw8c", "b f/8 x f%8"),
        ("acdeb", "b z y x f"),
        ("gs_oi_yxs_gsv16_yxsv4", "g/16 o i yx/4 g%16 yx%4"),
        ("abcdefghijlk", "b f p q s t v u w z x y"),
        ("x", "b"),
        ("ntc", "f b x"),
        ("ldgOI32o4i", "b f y x/32 z/4 x%32 z%4"),
        ("gOhwI24o", "g o/24 y x i o%24"),
        (" BFYX", "b f y x"),
        ("NHWC", "b y x f"),
    ],
)
def test_a_name_reads_outermost_first(name, address):
    assert find_layout(name).address == address


@pytest.mark.rule("name.packed")
@pytest.mark.parametrize(
    ("name", "tag"),
    [("NC4HW4", "nChw4c"), ("nc8hw8", "nChw8c"), ("NHC4W4", "nhCw4c"), ("C4NHW4", "Cnhw4c"), ("NCHW16c", "nChw16c")],
)
def test_the_names_of_mobile_frameworks_are_read_as_they_are_spelt(name, tag):
    assert find_layout(name).address == find_layout(tag).address
    assert Tensor("NHWC4", {"f": 5, "x": 2}).offsets().ravel().tolist() == [0, 8, 1, 9, 2, 10, 3, 11, 4, 12]


@pytest.mark.parametrize("name", ["NC4HW8", "NC4HW", "NCHW4", "NNC4HW4"])
def test_a_packed_name_that_contradicts_itself_is_refused(name):
    with pytest.raises(SpecError, match="unknown layout"):
        find_layout(name)


def test_counted_letters_become_weights_when_the_shape_says_so():
    assert Tensor("ABcd8b8a", {"o": 9, "i": 3}).axes == ("o", "i", "y", "x")


@pytest.mark.rule("name.translate")
def test_names_translate_between_the_families():
    assert equivalent_names("nChw16c") == ["b_fs_yx_fsv16", "aBcd16b"]
    assert equivalent_names("os_is_yx_isa8_osv8_isv4") == ["OIhw8i8o4i", "ABcd8b8a4b"]
    assert equivalent_names("Oihw16o")[0] == "os_iyx_osv16"
    assert equivalent_names("byxf_af32") == equivalent_names("os_iyx_osv16_rotate_180") == []


@pytest.mark.parametrize("name", [*CATALOGUE, *COMMON_NAMES])
def test_equivalent_names_give_equal_addresses(name):
    sizes = dict(zip(find_layout(name).axes, [17, 35, 3, 2, 3, 2], strict=False))
    others = [Tensor(other, sizes).offsets() for other in equivalent_names(name)]
    assert all(np.array_equal(offsets, Tensor(name, sizes).offsets()) for offsets in others)
    assert others or name in CATALOGUE


@pytest.mark.rule("layout.name")
@pytest.mark.parametrize(
    "name", ["b_fs_yx", "bfyx_fsv16", "b_fs_yx_fsv0", "b_fs_yx_fsa4", "bffyx", "nChw", "nCHw8c", "abd", "", "b" * 999]
)
def test_a_malformed_name_is_refused(name):
    with pytest.raises(SpecError, match=r"layout\.name"):
        find_layout(name)


@pytest.mark.rule("layout.name")
@pytest.mark.parametrize("name", ["nv12", "image_2d_rgba", "any", "UNDEF"])
def test_what_is_no_address_map_is_refused_by_name(name):
    with pytest.raises(SpecError, match=f"{name} is no address map: it"):
        find_layout(name)


def test_the_last_odd_column_of_a_group_is_in_slices_of_32():
    assert Tensor("giy_xs_os_xsv2_osv16__ao32", {"g": 2, "o": 32, "x": 3}).offset(o=16, x=2) == 80


def test_a_refusal_offers_the_nearest_names():
    with pytest.raises(SpecError, match="nearest: b_fs_yx_fsv16"):
        find_layout("b_fs_yx_fvs16")


@given(st.text("abcdfgoinhwyxsvABCO_128", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_layout_or_a_refusal(name):
    try:
        tensor = Tensor(name, {})
    except SpecError as refusal:
        assert refusal.label == "layout.name"
    else:
        assert tensor.offset() == 0


def test_a_layout_is_added_by_one_declaration():
    add_layout(Layout("column_pairs", "b f x/2 y x%2"))
    assert Tensor("column_pairs", {"y": 2, "x": 3}).offsets().ravel().tolist() == [0, 1, 4, 2, 3, 6]
    with pytest.raises(SpecError, match="taken"):
        add_layout(Layout("bfyx", "x y f b"))


@pytest.mark.rule("layout.regions", "layout.padding")
def test_a_mirrored_axis_has_a_tail_but_no_padding():
    add_layout(Layout("mirrored_pairs", "b f -x/2 -x%2"))
    tensor = Tensor("mirrored_pairs", {"x": 3}, lower={"f": 1})
    assert tensor.offsets().ravel().tolist() == [6, 5, 4]
    regions = [Region.PADDING] * 4 + [Region.DATA] * 3 + [Region.TAIL]
    assert tensor.regions().tolist() == [tensor.locate(offset)[0] for offset in range(8)] == regions
    with pytest.raises(SpecError, match=r"layout\.padding"):
        Tensor("mirrored_pairs", {"x": 3}, lower={"x": 1})
