"""What stands in for the parts of OpenCL C that a runtime lacks: headers, and parameters to add to a source.

Nothing here builds or launches. `groups` plans the launches that go with the added parameters.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.backend import Device
from pitchspec.device.causes import Divergence
from pitchspec.device.source.code import Code
from pitchspec.device.source.files import line_marker
from pitchspec.device.source.tokens import directives

from . import half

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
    """A parameter that is added to a function."""

    declaration: str

    @property
    def argument(self) -> str:
        return self.declaration.split()[-1]


@dataclass(frozen=True)
class Emulation:
    header: str
    of_kernels: tuple[Added, ...] = ()
    prologue: str = ""
    """The text that opens each kernel."""
    of_functions: tuple[Added, ...] = ()
    functions: frozenset[str] = frozenset()
    """A function that calls one of these, however indirectly, takes `of_functions`."""
    exchanges: bool = False
    """Whether sub-groups are emulated, whose lanes exchange values through local memory."""
    apart: bool = False
    """Whether each sub-group is a work-group of the runtime's."""


def emulates_half(device: Device) -> bool:
    """Says whether half is emulated, which rests on how clang behaves in this runtime."""
    return not device.half and device.is_pocl


def features(device: Device) -> dict[str, int]:
    """The macros by which a source learns of what is emulated."""
    halves = ["cl_khr_fp16"] if emulates_half(device) else []
    return dict.fromkeys((*halves, *FEATURES), 1)


def lacked_extension(code: Code, device: Device) -> str | None:
    """Names the extension for a type that the code mentions, if the device neither has it nor has it emulated."""
    types = {"cl_khr_fp16": "half", "cl_khr_fp64": "double"}
    mentioned = {name.rstrip("123468").rpartition("_")[2] for name in code.names if not name.startswith("v")}
    lacked = (name for name, word in types.items() if word in mentioned and name not in device.extensions)
    return next((name for name in lacked if name not in features(device)), None)


@lru_cache(64)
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


def emulation_of(code: Code, device: Device, sub_groups: bool, non_uniform: bool) -> Emulation:
    """Gives what a program made of `code` needs. `sub_groups` and `non_uniform` say what to emulate."""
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
        pieces += ["#ifndef cl_khr_fp16\n", _header("half.h")]
        pieces += [half.definitions(code.built_ins, "cl_khr_fp64" in device.extensions), "#endif\n"]
    if _needs_dot_products(code):
        pieces.append(_header("dot_products.h"))

    of_kernels, of_functions, prologue, groups = [], [], "", ""
    if sub_groups or non_uniform:
        groups, prologue = _header("work_items.h"), " PITCHSPEC_BEGIN "
        of_kernels.append(Added("__constant ulong* pitchspec_grid"))
        of_functions.append(Added("const pitchspec_item_t* pitchspec_item"))
    if sub_groups:
        groups, prologue = groups + "".join(_sub_groups(code)), f"{prologue}PITCHSPEC_BEGIN_LANE "
        of_kernels.append(Added("__local uint16* pitchspec_scratch"))
        of_functions.append(Added("pitchspec_lane_t* pitchspec_lane"))
    pieces.append(_without(groups, code.functions.keys()))
    if sub_groups or not uses_sub_groups(code):
        pieces.append("#define intel_reqd_sub_group_size(n)\n")
    return Emulation(
        header="".join(pieces),
        of_kernels=tuple(of_kernels),
        prologue=prologue,
        of_functions=tuple(of_functions),
        functions=frozenset(name for name, _, _ in _supplied(groups)),
        exchanges=sub_groups,
        apart=sub_groups and _runs_apart(code),
    )


def _needs_dot_products(code: Code) -> bool:
    called = set(filter(_DOT.fullmatch, code.built_ins))
    of_integers = called - {"dot"} or (called and any("char" in name for name in code.names))
    return bool(of_integers) and not any(map(_DOT.fullmatch, code.functions))


def _sub_groups(code: Code) -> Iterator[str]:
    yield _header("lanes.h") + _header("sub_groups.h")
    if not code.built_ins.isdisjoint(_BLOCKS):
        yield _header("blocks.h") + _block_functions()


@cache
def _block_functions() -> str:
    types = dict.fromkeys((word, count) for _, word, count in _BLOCKS.values())
    lines = [f"PITCHSPEC_BLOCK({word}{count}, {word}, {count or 1})\n" for word, count in types]
    for name, (action, word, count) in _BLOCKS.items():
        lines.append(f"#define {name}(...) pitchspec_{action}_{word}{count}(pitchspec_lane, __VA_ARGS__)\n")
    return "".join(lines)


@cache
def _header(name: str) -> str:
    return line_marker(1, f"<{name}>") + (Path(__file__).with_name("include") / name).read_text()


def _without(text: str, functions: Collection[str]) -> str:
    """Takes the macros for the source's own functions out of a header, and clears the runtime's own macros away."""
    pieces, position = [], 0
    for name, start, end in _supplied(text):
        pieces += [text[position:start], "" if name in functions else f"#undef {name}\n{text[start:end]}"]
        position = end
    return "".join([*pieces, text[position:]])


@cache
def _supplied(text: str) -> list[tuple[str, int, int]]:
    """Gives each name of OpenCL's own that a header defines as a macro, with the place of the definition."""
    macros = (each for each in directives(text) if each.word == "define")
    return [(each.names[0], each.start, each.end) for each in macros if each.names[0].islower()]
