"""The options of a benchdnn batch file, which hold for the descriptors after them."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..errors import SpecError, unknown
from ..ops.post_ops import PostOp
from . import patterns
from .attributes import Attributes, read_first_form, read_post_ops
from .descriptors import MAX_NUMBER, Descriptor
from .onednn import Problem

DIRECTIONS = ("FWD_B", "FWD_D", "FWD_I", "BWD_D", "BWD_W", "BWD_WB", "BWD_DW")
DEFAULTS = {
    "--dir": "FWD_B",
    **{"--dt": "f32", "--cfg": "f32", "--bia-dt": "undef"},
    **{"--stag": "any", "--wtag": "any", "--dtag": "any", "--strides": "::", "--alg": "direct"},
    **{"--attr": "", "--attr-scales": "", "--attr-oscale": "", "--attr-zero-points": ""},
    **{"--attr-precomputed-reductions": "", "--attr-post-ops": "", "--attr-scratchpad": "library"},
    **{"--attr-fpmath": "strict", "--attr-acc-mode": "strict", "--attr-rounding-mode": ""},
    **{"--attr-deterministic": "false", "--attr-dropout": "0", "--mb": "0"},
}
"""Each takes a list with commas, and every combination is a problem. They are in the order that benchdnn prints."""
IGNORED = (
    *("--allow-enum-tags-only", "--allow-unimpl", "--attr-same-pd-check", "--buffer-prefix", "--canonical"),
    *("--check-ref-impl", "--cold-cache", "--cpu-isa-hints", "--ctx-exe", "--ctx-init", "--engine", "--execution-mode"),
    *("--fast-ref", "--fast-ref-gpu", "--fix-times-per-prb", "--global-impl", "--global-skip-impl", "--impl"),
    *("--max-ms-per-prb", "--mem-check", "--memory-kind", "--mode", "--mode-modifier", "--num-streams"),
    *("--perf-template", "--repeats-per-prb", "--skip-impl", "--start", "--stream-kind", "--summary", "--verbose"),
)
"""These steer benchdnn's run, and leave the problem as it is."""
OPTIONS = (*DEFAULTS, "--match", "--reset", "--batch", *IGNORED)
MAX_COMBINATIONS = 1024

_TYPE = r"(?:bf16|[fsu](?:4|8|16|32|64)(?:_e[0-9]m[0-9])?|e8m0)"
_FORMS = {
    "--mb": (r"[0-9]{1,10}", f"a whole number from 0 to {MAX_NUMBER}"),
    "--dt": (rf"{_TYPE}(:{_TYPE}:{_TYPE})?", "one element type, or three such as u8:s8:u8"),
    "--bia-dt": (rf"{_TYPE}|undef", "an element type, or undef"),
    "--cfg": (r"((bf|[fsu])(8|16|32|64))+(_\w+)?", "element types such as f32 or u8s8u8s32"),
}
_UNSPECIFIED = {
    **{"--attr-scales": "scales", "--attr-oscale": "output scales", "--attr-zero-points": "zero points"},
    **{"--attr-precomputed-reductions": "precomputed reductions", "--attr-dropout": "dropout"},
    "--attr-rounding-mode": "a rounding mode",
}


class Variant(NamedTuple):
    """One combination of the lists."""

    batch: int
    bias: bool
    post_ops: tuple[PostOp, ...]
    printed: str
    """The options as `--match` sees them."""


@dataclass(frozen=True)
class Options:
    """What is in force at one point of a batch file."""

    lists: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    match: str = ""

    def after(self, word: str) -> "Options":
        """The options once `word`, such as `--mb=4`, is read."""
        key, equals, value = word.partition("=")
        key, value = key.lower(), value.strip('"')
        if key == "--reset" or re.fullmatch(r"-v[0-9]*", key):
            return Options() if key == "--reset" else self
        if key not in OPTIONS:
            raise _refused(unknown("option", key, OPTIONS))
        if not equals:
            raise _refused(f"{key} needs a value, written without spaces as {key}=VALUE")
        if key == "--match":
            patterns.compiled(value)
            return Options(self.lists, value)
        return self if key in IGNORED else Options({**self.lists, key: _items(key, value)}, self.match)

    @cached_property
    def reasons(self) -> list[str]:
        """Why some of the combinations, or all, are skipped."""
        found = (_reason(key, item) for key, items in self.lists.items() for item in items)
        return list(filter(None, dict.fromkeys(found)))

    @cached_property
    def _variants(self) -> list[Variant]:
        taken = {key: [item for item in items if not _reason(key, item)] for key, items in self.lists.items()}
        if math.prod(map(len, taken.values())) > MAX_COMBINATIONS:
            raise SpecError("benchdnn.limits", f"the lists make more than {MAX_COMBINATIONS} combinations")
        combinations = (DEFAULTS | dict(zip(taken, items, strict=True)) for items in itertools.product(*taken.values()))
        found = map(_variant, combinations)
        return list(dict.fromkeys(variant if self.match else variant._replace(printed="") for variant in found))

    def problems(self, descriptor: Descriptor) -> Iterator[Problem | str]:
        """The problems that the descriptor stands for here, and the reasons for which others are skipped."""
        yield from self.reasons
        for variant in self._variants:
            sized = replace(descriptor, batch=variant.batch) if variant.batch else descriptor
            if self.match and not patterns.search(self.match, variant.printed + sized.printed_today()):
                yield f"it does not match {self.match}"
                continue
            try:
                yield sized.problem(variant.bias, variant.post_ops)
            except SpecError as refusal:
                yield refusal.args[1]


@lru_cache(4096)
def _items(key: str, value: str) -> tuple[str, ...]:
    value = value.upper() if key == "--dir" else value if key.endswith("tag") else value.lower()
    items = tuple(dict.fromkeys(item or DEFAULTS[key] for item in ([value] if key == "--attr" else value.split(","))))
    for item in items:
        if key == "--dir" and item not in DIRECTIONS:
            raise _refused(unknown("direction", item, DIRECTIONS))
        if key in _FORMS and (not re.fullmatch(_FORMS[key][0], item) or (key == "--mb" and int(item) > MAX_NUMBER)):
            raise _refused(f"{key} is {item!r}, not {_FORMS[key][1]}")
        _attributes(key, item)
    return items


@lru_cache(4096)
def _attributes(key: str, item: str) -> Attributes:
    return read_first_form(item) if key == "--attr" else read_post_ops(item if key == "--attr-post-ops" else "")


@lru_cache(4096)
def _reason(key: str, item: str) -> str:
    if key == "--dir" and item.startswith("BWD"):
        return f"{item} is a backward pass, and only the forward one is specified"
    if key in ("--dt", "--cfg", "--bia-dt") and not re.fullmatch(r"(f32:?)+(_wino|_full|_no_limits)?|undef", item):
        return f"{key} is {item}, and only f32 is specified"
    if key in _UNSPECIFIED and item != DEFAULTS[key]:
        return f"it has {_UNSPECIFIED[key]}, which the specification lacks"
    return _attributes(key, item).unspecified


def _variant(chosen: Mapping[str, str]) -> Variant:
    post_ops = tuple(op for key in ("--attr", "--attr-post-ops") for op in _attributes(key, chosen[key]).post_ops)
    unprinted = ("--mb", "--dt", "--cfg", *(["--bia-dt"] if chosen["--dir"] == "FWD_B" else []))
    printed = "".join(
        f"{key}={item} " for key, item in chosen.items() if item != DEFAULTS[key] and key not in unprinted
    )
    return Variant(int(chosen["--mb"]), chosen["--dir"] == "FWD_B" or chosen["--bia-dt"] == "f32", post_ops, printed)


def _refused(reason: str) -> SpecError:
    return SpecError("benchdnn.options", reason)
