"""Names in today's OpenVINO and oneDNN that their own grammars do not give, or would read wrongly."""

from .layout import Layout

_SWIZZLED = (
    Layout(f"os_is_{space}_{blocks}_swizzled_by_{n}", f"o/32 i/32 {' '.join(space)} o%{n} i/4%8 o/{n}%{32 // n} i%4")
    for space in ("yx", "zyx")
    for blocks, n in (("osa4_isa8_osv8_isv4", 4), ("osa2_isa8_osv16_isv4", 2))
)
_PAIRED = (
    Layout(
        f"giy_xs_os_xsv2_osv{n}__ao32",
        f"g i y x/2 o/{n} x%2 o%{n}",
        align={"o": 32},
        odd_column="g i y x/2 o/32 x%2 o%32",
    )
    for n in (8, 16)
)
_LAYOUTS = (
    *_SWIZZLED,
    *_PAIRED,
    Layout("os_is_yx_osv32_isv4_swizzled_by_2", "o/32 i/4 y x o%2 o/2%16 i%4"),
    Layout("os_is_osv32_isv32_swizzled_by_4", "o/32 i/32 o%4 i/4%8 o/4%8 i%4"),
    Layout("g_os_iyx_osv16_rotate_180", "g o/16 i -y -x o%16"),
    # oneDNN defines these as tags that their names do not spell.
    *(Layout(f"OhwI{n}o", f"o/{n} y x i o%{n}") for n in (24, 32)),
    *(Layout(f"gOhwI{n}o", f"g o/{n} y x i o%{n}") for n in (24, 32)),
    Layout("gIOhw2i8o16i2o", "g o/16 i/32 y x i/16%2 o/2%8 i%16 o%2"),
    Layout("gIOdhw2i8o16i2o", "g o/16 i/32 z y x i/16%2 o/2%8 i%16 o%2"),
)

IRREGULAR = {layout.name: layout for layout in _LAYOUTS}

NO_LAYOUTS = {
    **dict.fromkeys(("any", "format_tag_any"), "leaves the choice of a layout to the library"),
    **dict.fromkeys(("undef", "format_tag_undef", "format_tag_last", "format_num"), "marks the lack of a layout"),
    "custom": "stands for whichever layout its traits describe",
    "nv12": "is a pair of video planes, in which four pixels share one colour",
    "image_2d_rgba": "is an image of colours, which are converted as they are read",
    "is_os_yx_isv16_ternary": "packs sixteen weights into each word",
}
"""Formats that give no element an address of its own, each with the reason."""
