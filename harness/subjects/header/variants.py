"""The variants of a kernel: every combination of the layouts, types and defines that its header lists."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Value
from pitchspec.harness.model.contract import Format
from pitchspec.harness.model.op import Op, Operand
from pitchspec.reference.elements import element_type
from pitchspec.reference.errors import unknown
from pitchspec.reference.layouts.names import find_layout

from .comments import Entry, split_items

MAX_VARIANTS = 1024

_Choices = dict[str, list[str]]


class Variant(NamedTuple):
    name: str
    formats: Mapping[str, Format]
    defines: Mapping[str, str]
    identity: Mapping[str, Value]


def one_of(what: str, word: str, known: Sequence[str]) -> str:
    """The known word that is meant, whatever the case, and with - for _."""
    if (meant := word.lower().replace("-", "_")) not in known:
        raise CannotCheck(unknown(what, word, known))
    return meant


def variants_of(file: str, op: Op, entries: Sequence[Entry]) -> list[Variant]:
    choices = {
        "layouts": {o.name: [o.layout] for o in op.operands} | _per_operand(op, entries, "layouts", _layout_name),
        "dtypes": {o.name: [o.dtype] for o in op.operands} | _per_operand(op, entries, "dtypes", _type_name),
        "defines": _defines(entries),
    }
    lists = {(key, name): options for key, found in choices.items() for name, options in found.items()}
    if math.prod(map(len, lists.values())) > MAX_VARIANTS:
        raise CannotCheck(f"{file}: the header lists more than the limit of {MAX_VARIANTS} variants")
    variants = {}
    for picked in itertools.product(*lists.values()):
        chosen = dict(zip(lists, picked, strict=True))
        layouts, dtypes, defines = ({name: chosen[key, name] for name in found} for key, found in choices.items())
        formats = {
            o.name: Format(_untie(file, dtypes, o), find_layout(_untie(file, layouts, o), weights=_is_weights(o)))
            for o in op.operands
        }
        settled: dict[str, object] = {**formats, **defines}
        varying = dict.fromkeys(f"{name}={settled[name]}" for (_, name), all_ in lists.items() if len(all_) > 1)
        identity = {f"D.{name}": text for name, text in defines.items() if len(choices["defines"][name]) > 1}
        name = file + (f"[{','.join(varying)}]" if varying else "")
        variants[name] = Variant(name, formats, defines, identity)
    return list(variants.values())


def _pairs(entry: Entry) -> Iterator[tuple[str, list[str]]]:
    """Each name with its alternatives; none if it has no `=`."""
    if entry.text.lower() == "none" and not entry.whole:
        return
    for item in [entry.text] if entry.whole else split_items(entry.text):
        name, equals, value = item.partition("=")
        options = split_items(value, "|") if "||" not in value else []
        yield name.strip(), (options if len(options) > 1 else [value]) if equals else []


def _per_operand(op: Op, entries: Sequence[Entry], key: str, meaning: Callable[[Operand, str], str]) -> _Choices:
    """An alternative that is another operand's name ties the operand to that one."""
    found, operands = {}, {operand.name: operand for operand in op.operands}
    for entry in (entry for entry in entries if entry.key == key):
        with entry.blamed():
            for name, options in _pairs(entry):
                if not options:
                    raise CannotCheck(f"{name[:40]!r} is no pair; write OPERAND=VALUE, with | between alternatives")
                operand = operands[one_of(f"operand of {op.name}", name, [*operands])]
                meant = (
                    option.lower() if option.lower() in operands else meaning(operand, option) for option in options
                )
                found[operand.name] = [*dict.fromkeys(meant)]
    return found


def _defines(entries: Sequence[Entry]) -> _Choices:
    """Reads defines. The sign | is C's operator in an `exact_define`, which a custom layer makes."""
    found = {}
    for entry in (entry for entry in entries if entry.key in ("defines", "exact_define")):
        head, _, body = entry.text.partition("=")
        with (entry if entry.key == "defines" else entry._replace(key="defines")).blamed():
            for name, options in _pairs(entry) if entry.key == "defines" else [(head, [body])]:
                check_define(name, options)
                found[name] = [*dict.fromkeys(options or ["1"])]
    return found


def check_define(name: str, values: Sequence[str]) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?", name, re.ASCII):
        raise CannotCheck(f"{name[:40]!r} is no macro name; put a value that has spaces in brackets")
    if "?" in values:
        raise CannotCheck(f"put a value in place of {name}=?")
    if any(re.search(r"[\n\r]|\\$|/\*", value) for value in values):
        raise CannotCheck(f"the value of {name} must be one line, with no comment")


def _untie(file: str, chosen: Mapping[str, str], operand: Operand) -> str:
    name = operand.name
    for _ in chosen:
        name = chosen[name]
        if name not in chosen:
            return name
    raise CannotCheck(f"{file}: operands are tied to one another in a circle, through {name}")


def _is_weights(operand: Operand) -> bool:
    return operand.prefix == "FILTER"


def _layout_name(operand: Operand, name: str) -> str:
    return find_layout(name, weights=_is_weights(operand)).name


def _type_name(operand: Operand, name: str) -> str:
    element_type(name.lower())
    return name.lower()
