"""From a name to its layout, and from a layout to its other names."""

from functools import lru_cache

from ..errors import SpecError, unknown
from .catalogue import CATALOGUE
from .grammar import MAX_NAME_LENGTH, parse_onednn, parse_openvino, parse_packed, spellings
from .irregular import IRREGULAR, NO_LAYOUTS
from .layout import Layout

COMMON_NAMES = (
    *("bfzyx", "b_fs_yx_fsv16", "b_fs_yx_fsv32", "b_fs_zyx_fsv16", "bs_fs_yx_bsv16_fsv16", "fs_b_yx_fsv32"),
    *("goiyx", "os_is_yx_isv16_osv16", "gs_oiyx_gsv16", "nchw", "nhwc", "nChw8c", "nChw16c", "nCw8c"),
    *("oihw", "OIhw8i8o", "gOIhw8i8o", "Ohwi8o", "gOhwi8o", "aBcd16b", "ABcd8b16a2b"),
    *("NC4HW4", "NC8HW8", "NHC4W4", "NHWC4"),
)
"""Grammar names in wide use: suggestions for a name that is not understood. They have no other privilege."""

_added: dict[str, Layout] = {}


def add_layout(layout: Layout) -> Layout:
    """Make a layout known by its name, which must be a word that means nothing else yet."""
    name = layout.name
    known = None if name in IRREGULAR and name not in _added else _parse(name, layout.kind == "weights")
    taken = name in CATALOGUE or (known is not None and _meaning(known) != _meaning(layout))
    if not (name.isascii() and name.isidentifier()) or taken:
        raise SpecError("layout.name", f"{name!r} is taken, or is not made of letters, digits and underscores")
    _added[name] = layout
    _parse.cache_clear()
    return layout


def added_layouts() -> list[Layout]:
    return list(_added.values())


def declared_layouts() -> dict[str, Layout]:
    """The catalogue, and every layout added to it."""
    return CATALOGUE | _added


def find_layout(name: str, *, weights: bool = False) -> Layout:
    """The layout of that name. `weights` matters only for tags such as `ABcd8a8b`, which do not name their axes."""
    name = name.strip()
    # Capitals carry meaning in a oneDNN tag of mixed case, and nowhere else.
    caseless = "_" in name or name.isupper() or name.lower() in CATALOGUE
    layout = _parse(name, weights) or (_parse(name.lower(), weights) if caseless else None)
    if layout is None and name.lower() in NO_LAYOUTS:
        raise SpecError("layout.name", f"{name} is no address map: it {NO_LAYOUTS[name.lower()]}")
    if layout is None:
        raise SpecError("layout.name", unknown("layout", name, [*declared_layouts(), *IRREGULAR, *COMMON_NAMES]))
    return layout


@lru_cache(maxsize=1024)
def _parse(name: str, weights: bool) -> Layout | None:
    if len(name) > MAX_NAME_LENGTH:
        return None
    declared = CATALOGUE.get(name) or _added.get(name) or IRREGULAR.get(name)
    return declared or parse_openvino(name) or parse_onednn(name, weights) or parse_packed(name)


def equivalent_names(name: str, *, weights: bool = False) -> list[str]:
    """The other names, clDNN's, OpenVINO's and oneDNN's, that give every element the same address."""
    layout = find_layout(name, weights=weights)
    candidates = (_parse(other, layout.kind == "weights") for other in [*CATALOGUE, *spellings(layout)])
    same = (other.name for other in candidates if other and _meaning(other) == _meaning(layout))
    return [other for other in dict.fromkeys(same) if other != layout.name]


def _meaning(layout: Layout) -> tuple[object, ...]:
    return layout.digits, layout.multiples, layout.odd_column, layout.image, layout.winograd
