"""What stands in for the parts of OpenCL C that a runtime lacks: headers, and parameters to add to a source.

Nothing here builds or launches. `groups` plans the launches that go with the added parameters.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from . import half
from .causes import Divergence
from .code import Code
from .devices import Device
from .headers import DEFINITION, header, supplied_by
from .options import Options
from .source import line_marker

_SUB_GROUP_FEATURES = (
    *("cl_khr_subgroups", "__opencl_c_subgroups", "cl_khr_subgroup_extended_types"),
    *("cl_khr_subgroup_shuffle", "cl_khr_subgroup_shuffle_relative"),
    *("cl_intel_subgroups", "cl_intel_subgroups_char", "cl_intel_subgroups_short", "cl_intel_subgroups_long"),
    *("cl_intel_subgroup_local_block_io", "cl_intel_required_subgroup_size"),
)
_DOT_FEATURES = (
    "cl_khr_integer_dot_product",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
)
FEATURES = (*_SUB_GROUP_FEATURES, *_DOT_FEATURES)
EXTENSIONS = tuple(name for name in ("cl_khr_fp16", *FEATURES) if name.startswith("cl_"))
DIVERGENT = "its work-items make different sub-group calls, which the emulation cannot follow"
_DOT = re.compile(r"dot(_acc_sat)?(_4x8packed_\w+)?")
_BLOCKS = {
    f"intel_sub_group_block_{action}{suffix}{count}": (action, word, count)
    for action in ("read", "write")
    for suffix, word in {"": "uint", "_ui": "uint", "_us": "ushort", "_uc": "uchar", "_ul": "ulong"}.items()
    for count in ("", "2", "4", "8", "16")
    if count != "16" or word in ("ushort", "uchar")
}
_ANY_SUB_GROUP = re.compile(r"((intel|qcom)_)?sub_group_\w+|get_\w*sub_group\w*")
_OTHER_EXTENSIONS = re.compile(
    r"sub_group_(ballot|inverse_ballot|broadcast_first|elect|non_uniform|clustered|rotate|named|reserve|commit)\w*"
    r"|get_sub_group_\w+_mask|qcom_sub_group_\w+|intel_sub_group_(\w*matrix|2d_block|media_block|block_prefetch)\w*"
)
_WORK_GROUP = re.compile(r"barrier|(async_)?work_group_\w+|wait_group_events")


class Added(NamedTuple):
    """A parameter."""

    declaration: str

    @property
    def argument(self) -> str:
        return self.declaration.split()[-1]


@dataclass(frozen=True)
class Emulation:
    header: str
    of_kernels: tuple[Added, ...] = ()
    prologue: str = ""
    """Opens each kernel."""
    of_functions: tuple[Added, ...] = ()
    functions: frozenset[str] = frozenset()
    """A function that calls one of these, however indirectly, takes `of_functions`."""
    exchanges: bool = False
    """Whether sub-groups are emulated, whose lanes exchange values through local memory."""
    apart: bool = False
    """Whether each sub-group is a work-group of the runtime's."""


def emulates_half(device: Device) -> bool:
    """It rests on how Clang behaves in this runtime."""
    return not device.half and device.runtime.startswith("PoCL")


def features(device: Device) -> dict[str, int]:
    """The macros by which a source learns of what is emulated."""
    halves = ["cl_khr_fp16"] if emulates_half(device) else []
    return dict.fromkeys((*halves, *FEATURES), 1)


def uses_sub_groups(code: Code) -> bool:
    return any(map(_ANY_SUB_GROUP.fullmatch, code.built_ins))


def not_emulated(code: Code) -> list[str]:
    """The sub-group functions that it calls, and that only a device's own sub-groups could serve."""
    return sorted(filter(_OTHER_EXTENSIONS.fullmatch, code.built_ins))


def is_divergent(divergence: Divergence, codes: Iterable[Code]) -> bool:
    """Whether work-items that would share the runtime's barriers make different calls."""
    return divergence == Divergence.lanes or (divergence == Divergence.sub_groups and not all(map(_runs_apart, codes)))


def _runs_apart(code: Code) -> bool:
    """Whether each sub-group can run as a work-group of its own, since it shares nothing with the others."""
    return not code.uses_local_memory and not any(map(_WORK_GROUP.fullmatch, code.built_ins))


def _is_block(name: str) -> bool:
    """Its count may be a constant, which only the compiler pastes on."""
    return re.sub(r"[A-Z]\w*$", "", name) in _BLOCKS


def emulation_of(code: Code, device: Device, options: Options, sub_groups: bool, non_uniform: bool) -> Emulation:
    """For a program made of `code`. `sub_groups` and `non_uniform` say whether these are to be emulated."""
    if device.sanitizer:  # It has all of these, and takes the width of a sub-group with each call.
        return Emulation("#define intel_reqd_sub_group_size(n)\n")
    has_half = half.is_mentioned(set(code.tokens))
    halves = has_half and emulates_half(device)
    pieces = ["#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n"]
    pieces.append("#define PITCHSPEC_BUILT_IN static inline __attribute__((overloadable))\n")
    if halves or (has_half and device.half):
        pieces.append("#define PITCHSPEC_HALF\n")
    if halves:
        # An exported program may come to a device that has half.
        pieces += ["#ifndef cl_khr_fp16\n", _marked("half.h")]
        pieces += [half.definitions(code.built_ins, "cl_khr_fp64" in device.extensions), "#endif\n"]
    if _needs_dot_products(code):
        pieces.append(_marked("dot_products.h"))

    of_kernels, of_functions, prologue, groups = [], [], "", ""
    if sub_groups or non_uniform:
        groups, prologue = _marked("work_items.h"), " PITCHSPEC_BEGIN "
        of_kernels.append(Added("__constant ulong* pitchspec_grid"))
        of_functions.append(Added("const pitchspec_item_t* pitchspec_item"))
    if sub_groups:
        groups, prologue = groups + "".join(_sub_groups(code)), f"{prologue}PITCHSPEC_BEGIN_LANE "
        of_kernels.append(Added("__local uint16* pitchspec_scratch"))
        of_functions.append(Added("pitchspec_lane_t* pitchspec_lane"))
    pieces.append(_clear_of(groups, code))
    if sub_groups or not uses_sub_groups(code):
        pieces.append("#define intel_reqd_sub_group_size(n)\n")
    pieces += [f"#ifndef {name}\n#define {name} 1\n#endif\n" for name in features(device)]
    return Emulation(
        header=_shielded("".join(pieces), options),
        of_kernels=tuple(of_kernels),
        prologue=prologue,
        of_functions=tuple(of_functions),
        functions=supplied_by(groups) | _stems(groups),
        exchanges=sub_groups,
        apart=sub_groups and _runs_apart(code),
    )


def _stems(groups: str) -> frozenset[str]:
    """Names to which a macro may paste the rest of a function's name."""
    stems = {
        name[:end] for name in supplied_by(groups) for end in range(len(name)) if name[end - 1 : end + 1].count("_")
    }
    return frozenset(stem for stem in stems if "sub_group" in stem)


def _needs_dot_products(code: Code) -> bool:
    called = set(filter(_DOT.fullmatch, code.built_ins))
    of_integers = called - {"dot"} or (called and any("char" in name for name in code.names))
    return bool(of_integers) and not any(map(_DOT.fullmatch, code.functions))


def _sub_groups(code: Code) -> Iterator[str]:
    yield _marked("lanes.h") + _marked("sub_groups.h")
    if any(map(_is_block, code.built_ins)):
        yield _marked("blocks.h") + _block_functions()


@cache
def _block_functions() -> str:
    types = dict.fromkeys((word, count) for _, word, count in _BLOCKS.values())
    lines = [f"PITCHSPEC_BLOCK({word}{count}, {word}, {count or 1})\n" for word, count in types]
    for name, (action, word, count) in _BLOCKS.items():
        lines.append(f"#define {name}(...) pitchspec_{action}_{word}{count}(pitchspec_lane, __VA_ARGS__)\n")
    return "".join(lines)


def _marked(name: str) -> str:
    return line_marker(1, f"<{name}>") + header(name)


def _clear_of(text: str, code: Code) -> str:
    """Headers without the functions that the source defines for itself, and clear of the runtime's own macros."""

    def replaced(macro: re.Match[str]) -> str:
        if macro[1] in code.functions:
            return ""
        return f"#undef {macro[1]}\n{macro[0]}" if macro[1].islower() else macro[0]

    return DEFINITION.sub(replaced, text)


def _shielded(text: str, options: Options) -> str:
    """From the user's `-D`, which may define any plain word."""
    names = sorted(options.defines.keys() & set(re.findall(r"\b(?!cl_|_)\w+", text)))
    before = "".join(f'#pragma push_macro("{name}")\n#undef {name}\n' for name in names)
    return before + text + "".join(f'#pragma pop_macro("{name}")\n' for name in names)
