"""The functions that tell a work-item its place, and those that work-items call together."""

import re

from pitchspec.device.causes import Cause
from pitchspec.device.sanitizer import abi
from pitchspec.device.sanitizer.abi import Collective, Party, Query, Scope
from pitchspec.device.sanitizer.ir import REALS, Value, shape, size_of
from pitchspec.device.sanitizer.writer import Writer, constant, long, zero

from .expansions import OPERATIONS, BuiltInCall, expands, kind_of
from .images import coordinates

MEETS = re.compile(r"_Z\d+(barrier|(intel_)?sub_group_|(async_)?work_group_|wait_group_events)")
"""Matches the symbol of a function at which work-items wait for each other."""
_NON_UNIFORM = re.compile("shuffle|non_uniform|clustered|elect|ballot|first")
_SCALAR_BYTES = {"c": 1, "h": 1, "s": 2, "t": 2, "Dh": 2, "i": 4, "j": 4, "f": 4, "l": 8, "m": 8, "d": 8}


def _query(out: Writer, query: Query, axis: Value | int = 0) -> Value:
    return out.call("i64", "query", query, axis, pure=True)


@expands(f"get_({'|'.join(query.name for query in Query)})")
def _work_item(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    return out.resized(_query(out, Query[name[1]], *call.operands), call.returns)


@expands("(work_group_|sub_group_)?barrier")
def _barrier(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    of_group = name[1] != "sub_group_"
    scope = call.operands[1] if call.operands[1:] else Scope.group if of_group else Scope.sub_group
    out.call("void", "barrier", call.operands[0], scope, Party.group if of_group else Party.sub_group, out.site())


def _collective(
    out: Writer, call: BuiltInCall, collective: Collective, argument: Value, *values: Value, operation: str = "add"
) -> Value:
    kind, name = values[0].type, call.symbol.name
    party = (
        Party.active_lanes if _NON_UNIFORM.search(name) else Party.group if "work_group" in name else Party.sub_group
    )
    out.give(*values)
    settings = collective, OPERATIONS[operation], kind_of(kind, call.signed), size_of(kind), party
    out.call("void", "collective", out.resized(argument, "i64"), *settings, out.site())
    return out.take(kind)


def _truth(out: Writer, operand: Value) -> Value:
    """True is only promised to be non-zero, so it is not 1 here."""
    test = operand if operand.type == "i1" else out.apply("icmp ne", operand, zero(operand.type))
    return out.resized(test, "i32", signed=True)


@expands(
    "(?:intel_sub|sub|work)_group_(?:non_uniform_|clustered_)?(reduce|scan_inclusive|scan_exclusive)"
    "_(logical_)?(add|mul|min|max|and|or|xor)"
)
def _fold(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    given, cluster = call.operands[0], call.operands[1] if call.operands[1:] else long(0)
    return _collective(
        out, call, Collective[name[1]], cluster, _truth(out, given) if name[2] else given, operation=name[3]
    )


def _reduced(out: Writer, call: BuiltInCall, operation: str, given: Value) -> Value:
    return _collective(out, call, Collective.reduce, long(0), given, operation=operation)


@expands("(?:sub|work)_group_(?:non_uniform_)?(any|all)")
def _vote(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    return _reduced(out, call, "or" if name[1] == "any" else "and", _truth(out, call.operands[0]))


@expands("sub_group_(elect|broadcast_first|non_uniform_all_equal)")
def _of_first_lane(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    call, lane = call._replace(symbol=call.symbol._replace(codes=("m",))), _query(out, Query.sub_group_local_id)
    first = _reduced(out, call, "min", lane)
    if name[1] == "elect":
        return _truth(out, out.apply("icmp eq", lane, first))
    own = call.operands[0]
    firsts = _collective(out, call, Collective.shuffle, first, own)
    if name[1] == "broadcast_first":
        return firsts
    return _reduced(
        out, call, "and", _truth(out, out.apply("fcmp oeq" if own.type in REALS else "icmp eq", own, firsts))
    )


def _lanes_below(out: Writer, count: Value) -> Value:
    """A mask of 128 bits."""
    wide = out.resized(count, "i128")
    fewer = out.apply(
        "sub", out.apply("shl", constant("i128", 1), out.apply("and", wide, constant("i128", 127))), constant("i128", 1)
    )
    return out.select(out.apply("icmp ult", wide, constant("i128", 128)), fewer, constant("i128", -1))


def _masks(out: Writer, lane: Value) -> dict[str, Value]:
    """Gives the masks of the lanes that are less than this one, and so on."""
    every = _lanes_below(out, _query(out, Query.max_sub_group_size))
    less, up_to = _lanes_below(out, lane), _lanes_below(out, out.apply("add", lane, constant(lane.type, 1)))
    others = {"eq": (less, up_to), "ge": (less, every), "gt": (up_to, every)}
    return {"every": every, "lt": less, "le": up_to} | {name: out.apply("xor", *two) for name, two in others.items()}


@expands("get_sub_group_(eq|ge|gt|le|lt)_mask")
def _mask(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    return out.let(call.returns, f"bitcast {_masks(out, _query(out, Query.sub_group_local_id))[name[1]]} to <4 x i32>")


@expands("sub_group_ballot")
def _ballot(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    bit = _masks(out, _query(out, Query.sub_group_local_id))["eq"]
    own = out.select(out.apply("icmp ne", call.operands[0], zero("i32")), bit, zero("i128"))
    words = out.components(out.let("<2 x i64>", f"bitcast {own} to <2 x i64>"))
    return out.let(
        call.returns, f"bitcast {out.vector([_reduced(out, call, 'or', word) for word in words])} to <4 x i32>"
    )


@expands("sub_group_(?:inverse_ballot|ballot_(bit_extract|bit_count|inclusive_scan|exclusive_scan|find_lsb|find_msb))")
def _of_ballot(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    which = {None: "eq", "bit_extract": "eq", "inclusive_scan": "le", "exclusive_scan": "lt"}.get(name[1], "every")
    mask = _masks(out, call.operands[1] if call.operands[1:] else _query(out, Query.sub_group_local_id))[which]
    bits = out.apply("and", out.let("i128", f"bitcast {call.operands[0]} to i128"), mask)
    if which == "eq":
        return _truth(out, bits)
    if not name[1].startswith("find"):
        return out.resized(out.intrinsic("ctpop", bits), "i32")
    zeros = out.resized(out.intrinsic("cttz" if name[1] == "find_lsb" else "ctlz", bits, zero("i1")), "i32")
    lane = zeros if name[1] == "find_lsb" else out.apply("sub", constant("i32", 127), zeros)
    return out.select(
        out.apply("icmp ne", bits, zero("i128")), lane, out.undefined("i32", out.site(cause=Cause.empty_ballot))
    )


@expands("(?:intel_sub|sub|work)_group_(?:non_uniform_)?broadcast")
def _broadcast(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    given, *ids = call.operands
    source = ids[-1]
    for axis in reversed(range(len(ids) - 1)):
        size = _query(out, Query.local_size, axis)
        linear = out.apply("add", out.apply("mul", source, size), ids[axis])
        source = out.select(out.apply("icmp ult", ids[axis], size), linear, long(abi.MAX_GROUP))
    return _collective(out, call, Collective.broadcast, source, given)


@expands("(?:intel_)?sub_group_shuffle(_xor|_up|_down)?")
def _sub_group_shuffle(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    """Two values are taken as lying end to end. Intel's index wraps round as a uint; Khronos's does not."""
    *values, source = call.operands
    width = "i32" if values[1:] else "i64"
    if name[1]:
        lane = out.resized(_query(out, Query.sub_group_local_id), width)
        if values[1:] and name[1] == "_up":
            lane = out.apply("add", lane, out.resized(_query(out, Query.max_sub_group_size), width))
        source = out.apply({"_xor": "xor", "_up": "sub", "_down": "add"}[name[1]], lane, out.resized(source, width))
    return _collective(out, call, Collective.shuffle_two if values[1:] else Collective.shuffle, source, *values)


@expands(r"intel_sub_group_block_(read|write)(?:_u[csil])?\d*")
def _block(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value | None:
    writes = name[1] == "write"
    count, word = shape(call.operands[-1].type if writes else call.returns)
    out.give(*call.operands[-1:] if writes else ())
    is_image = "ocl_image" in call.symbol.rest
    hook, place = ("image_block", coordinates(out, call, call.operands[1])[:2]) if is_image else ("block", [])
    out.call("void", hook, *place, call.operands[0], size_of(word), count, writes, out.site())
    return None if writes else out.take(call.returns)


@expands("async_work_group_(strided_)?copy")
def _async_copy(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    to, source, count, *stride, event = call.operands
    vector = re.search(r"Dv(\d+)_", call.symbol.rest)
    components = int(vector[1]) if vector else 1
    size = _SCALAR_BYTES[call.symbol.codes[0]] * (4 if components == 3 else components)
    out.call("void", "async_copy", to, source, count, *stride or [long(1)], event, size, out.site())
    return out.take("ptr")


@expands("wait_group_events")
def _wait(out: Writer, call: BuiltInCall, _: re.Match[str]) -> None:
    out.call("void", "wait", *call.operands, out.site())
