"""The built-in functions that reach memory or other work-items, as calls of the runtime."""

import re

from pitchspec.device.errors import BuildError, Unsupported

from . import abi
from .abi import Collective, Operation, Query, Space
from .arithmetic import EXPANSIONS, BuiltInCall, componentwise, converted, expands, is_componentwise
from .ir import REALS, Value, shape, size_of, vector_of
from .writer import Writer, constant, long, zero

MEETS = re.compile(r"@_Z\d+(barrier|(intel_)?sub_group_|(async_)?work_group_|wait_group_events)")
"""Finds a call of a function at which work-items wait for each other."""
_RELAXED, _ACQUIRE, _RELEASE, _ACQUIRE_RELEASE, _SEQUENTIAL = 0, 2, 3, 4, 5
_GROUP, _DEVICE, _SUB_GROUP = 1, 2, 4
"""Memory orders and scopes, as clang numbers them."""
_SCALAR_BYTES = {"c": 1, "h": 1, "s": 2, "t": 2, "Dh": 2, "i": 4, "j": 4, "f": 4, "l": 8, "m": 8, "d": 8}
_OPERATIONS = {operation.name.rstrip("_"): operation for operation in Operation}


def expand(out: Writer, call: BuiltInCall) -> Value | None:
    """Writes what stands for the call, and gives its result."""
    for names, expansion in EXPANSIONS.items():
        if found := names.fullmatch(call.symbol.name):
            return expansion(out, call, found)
    if is_componentwise(call.symbol):
        return componentwise(out, call)
    if not call.symbol.rest and not call.symbol.name.startswith(("__", "llvm.")):
        raise BuildError(f"{out.place[0]}:{out.place[1]}: error: the function {call.symbol.name} is not defined")
    raise Unsupported(f"it calls {call.symbol.name}, which the sanitizer lacks")


def _kind_of(scalar: str, signed: bool) -> int:
    """NumPy's letter for it, which the runtime takes too."""
    return ord("f" if scalar in REALS else "i" if signed else "u")


def _query(out: Writer, query: Query, axis: Value | int = 0) -> Value:
    return out.call("i64", "query", query, axis, pure=True)


@expands(f"get_({'|'.join(query.name for query in Query)})")
def _work_item(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    return out.resized(_query(out, Query[name[1]], *call.operands), call.returns)


# Memory.


@expands(r"llvm\.mem(cpy|move|set)\..*")
def _bytes(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    to, source, size, _ = call.operands
    hook, source = ("fill", out.resized(source, "i32")) if name[1] == "set" else ("copy", source)
    out.call("void", hook, to, source, out.resized(size, "i64"), out.site())


@expands(r"v(load|store)(a?)(_half)?(\d*)(?:_rt([ezpn]))?")
def _vector_access(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value | None:
    *stored, index, pointer = call.operands
    count, scalar = shape(stored[0].type if stored else call.returns)
    kind = vector_of(count, "half" if name[3] else scalar)
    step = size_of(kind, padded=bool(name[2]))
    pointer, alignment = out.offset(pointer, index, step), step if name[2] else step // count
    if not stored:
        return out.cast("fpext", out.load(kind, pointer, alignment), scalar)
    out.store(converted(out, stored[0], kind, name[5] or "e") if name[3] else stored[0], pointer, alignment)
    return None


@expands(r"prefetch|llvm\.(assume|lifetime\.end\..*)")
def _hint(out: Writer, call: BuiltInCall, _: re.Match[str]) -> None:
    """It may do nothing, and touches no memory."""


@expands(r"llvm\.expect\..*")
def _expect(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return call.operands[0]


def _is_in(out: Writer, pointer: Value, space: Space) -> Value:
    return out.apply("icmp eq", out.call("i32", "space", pointer, pure=True), constant("i32", int(space)))


@expands("__to_(global|local|private)")
def _to_space(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    return out.select(_is_in(out, call.operands[0], Space[f"{name[1]}_memory"]), call.operands[0], zero("ptr"))


@expands("get_fence")
def _get_fence(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return out.select(_is_in(out, call.operands[0], Space.local_memory), constant("i32", 1), constant("i32", 2))


@expands("printf")
def _printf(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    def widened(operand: Value) -> Value:
        scalar = shape(operand.type)[1]
        if scalar in REALS:
            return out.cast("fpext", operand, "double")
        return operand if scalar == "ptr" else out.resized(operand, "i64")

    if len(call.operands) > abi.MAX_VALUES:
        raise Unsupported(f"it gives printf more than {abi.MAX_VALUES} arguments")
    out.give(*map(widened, call.operands[1:]))
    return out.call("i32", "printf", call.operands[0], len(call.operands) - 1)


# Atomic functions and fences.


@expands("(read_|write_)?mem_fence")
def _mem_fence(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    out.call(
        "void",
        "fence",
        call.operands[0],
        {"read_": _ACQUIRE, "write_": _RELEASE}.get(name[1], _ACQUIRE_RELEASE),
        _GROUP,
    )


@expands("atomic_work_item_fence")
def _fence(out: Writer, call: BuiltInCall, _: re.Match[str]) -> None:
    out.call("void", "fence", *call.operands)


def _atomic(out: Writer, call: BuiltInCall, operation: Operation, kind: str, *ordering: Value | int) -> Value:
    """`ordering` is the order, that of a failed comparison, and the scope. It gives the old value."""
    out.call(
        "void", "atomic", call.operands[0], operation, _kind_of(kind, call.signed), size_of(kind), *ordering, out.site()
    )
    return out.take(kind)


@expands("atom(?:ic)?_(add|sub|min|max|and|or|xor|inc|dec|xchg|cmpxchg)")
def _old_atomic(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    others = {"inc": Operation.add, "dec": Operation.sub, "xchg": Operation.exchange, "cmpxchg": Operation.compare}
    out.give(*call.operands[:0:-1] or [constant(call.returns, 1)])
    return _atomic(out, call, (_OPERATIONS | others)[name[1]], call.returns, _RELAXED, _RELAXED, _DEVICE)


@expands("atomic_init")
def _atomic_init(out: Writer, call: BuiltInCall, _: re.Match[str]) -> None:
    out.store(call.operands[1], call.operands[0], size_of(call.operands[1].type))


@expands("atomic_(?:fetch_)?(add|sub|min|max|and|or|xor|load|store|exchange)(?:_explicit)?")
def _new_atomic(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    given = call.operands[1 : 1 if name[1] == "load" else 2]
    ordering = call.operands[1 + len(given) :]
    order, scope = *ordering, *(_SEQUENTIAL, _DEVICE)[len(ordering) :]
    out.give(*given)
    return _atomic(out, call, _OPERATIONS[name[1]], given[0].type if given else call.returns, order, order, scope)


@expands("atomic_flag_(test_and_set|clear)(?:_explicit)?")
def _atomic_flag(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    order, scope = *call.operands[1:], *(_SEQUENTIAL, _DEVICE)[len(call.operands) - 1 :]
    clears = name[1] == "clear"
    out.give(constant("i32", int(not clears)))
    old = _atomic(out, call, Operation.store if clears else Operation.exchange, "i32", order, order, scope)
    return out.apply("icmp ne", old, zero("i32"))


@expands("atomic_compare_exchange_(?:strong|weak)(?:_explicit)?")
def _compare_exchange(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    _pointer, place, desired, *ordering = call.operands
    size = size_of(desired.type)
    expected = out.load(f"i{8 * size}", place, size)
    out.give(desired, expected)
    defaults = (_SEQUENTIAL, _SEQUENTIAL, _DEVICE)[len(ordering) :]
    old = _atomic(out, call, Operation.compare, expected.type, *ordering, *defaults)
    out.store(old, place, size)
    return out.apply("icmp eq", old, expected)


# Functions that work-items call together.


@expands("(work_group_|sub_group_)?barrier")
def _barrier(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    of_group = name[1] != "sub_group_"
    scope = call.operands[1] if call.operands[1:] else _GROUP if of_group else _SUB_GROUP
    out.call("void", "barrier", call.operands[0], scope, of_group, out.site())


def _collective(
    out: Writer, call: BuiltInCall, collective: Collective, argument: Value, *values: Value, operation: str = "add"
) -> Value:
    kind, of_group = values[0].type, call.symbol.name.startswith("work_group")
    out.give(*values)
    settings = collective, _OPERATIONS[operation], _kind_of(kind, call.signed), size_of(kind), of_group
    out.call("void", "collective", out.resized(argument, "i64"), *settings, out.site())
    return out.take(kind)


@expands("(?:intel_sub|sub|work)_group_(reduce|scan_inclusive|scan_exclusive)_(add|min|max)")
def _fold(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    return _collective(out, call, Collective[name[1]], long(0), call.operands[0], operation=name[2])


@expands("(?:sub|work)_group_(any|all)")
def _vote(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    """True is only promised to be non-zero, so it is not 1 here."""
    vote = out.resized(out.apply("icmp ne", call.operands[0], zero("i32")), "i32", signed=True)
    return _collective(out, call, Collective.reduce, long(0), vote, operation="min" if name[1] == "any" else "max")


@expands("(?:intel_sub|sub|work)_group_broadcast")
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
    hook, place = ("image_block", _coordinates(out, call, call.operands[1])) if is_image else ("block", [])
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


# Images.


def _coordinates(out: Writer, call: BuiltInCall, given: Value) -> list[Value]:
    if not re.match(r"\d+ocl_image(1d|1d_buffer|2d)_(ro|wo|rw)", call.symbol.rest):
        raise Unsupported(f"it gives {call.symbol.name} a kind of image that the sanitizer lacks")
    x, *y = out.components(given)
    return [x, *(y or [constant("float", 0.5) if x.type == "float" else zero("i32")])]


@expands("__translate_sampler_initializer")
def _sampler(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return out.cast("inttoptr", call.operands[0], "ptr")


@expands("read_image(f|h|i|ui)")
def _read_image(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    image, *sampler, place = call.operands
    x, y = _coordinates(out, call, place)
    scalar = "float" if name[1] in "fh" else "i32"
    settings = out.cast("ptrtoint", sampler[0], "i32") if sampler else 0, _kind_of(scalar, name[1] == "i")
    out.call("void", "sample" if x.type == "float" else "read_pixel", x, y, image, *settings, out.site())
    return out.cast("fptrunc", out.take(vector_of(4, scalar)), shape(call.returns)[1])


@expands("write_image(f|h|i|ui)")
def _write_image(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    place, scalar = _coordinates(out, call, call.operands[1]), "float" if name[1] in "fh" else "i32"
    out.give(out.cast("fpext", call.operands[2], scalar))
    out.call("void", "write_pixel", *place, call.operands[0], _kind_of(scalar, name[1] == "i"), out.site())


@expands("get_image_(width|height|dim|channel_data_type|channel_order)")
def _image_property(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    if call.returns not in ("i32", "<2 x i32>"):
        raise Unsupported("it takes a 3-D image, which the sanitizer lacks")
    numbers = {"width": [0], "height": [1], "dim": [0, 1], "channel_data_type": [2], "channel_order": [3]}[name[1]]
    return out.vector([out.call("i32", "image_property", call.operands[0], number, pure=True) for number in numbers])
