"""Atomic functions, old and new, and fences."""

import re

from pitchspec.device.sanitizer.abi import Operation, Scope
from pitchspec.device.sanitizer.ir import Value, size_of
from pitchspec.device.sanitizer.writer import Writer, constant, zero

from .expansions import OPERATIONS, BuiltInCall, expands, kind_of

_RELAXED, _ACQUIRE, _RELEASE, _ACQUIRE_RELEASE, _SEQUENTIAL = 0, 2, 3, 4, 5
"""Memory orders, as clang numbers them."""


@expands("(read_|write_)?mem_fence")
def _mem_fence(out: Writer, call: BuiltInCall, name: re.Match[str]) -> None:
    out.call(
        "void",
        "fence",
        call.operands[0],
        {"read_": _ACQUIRE, "write_": _RELEASE}.get(name[1], _ACQUIRE_RELEASE),
        Scope.group,
    )


@expands("atomic_work_item_fence")
def _fence(out: Writer, call: BuiltInCall, _: re.Match[str]) -> None:
    out.call("void", "fence", *call.operands)


def _or_defaults(given: list[Value], *defaults: int) -> list[Value | int]:
    return [*given, *defaults[len(given) :]]


def _atomic(out: Writer, call: BuiltInCall, operation: Operation, kind: str, *ordering: Value | int) -> Value:
    """`ordering` is the order, that of a failed comparison, and the scope. It gives the old value."""
    out.call(
        "void", "atomic", call.operands[0], operation, kind_of(kind, call.signed), size_of(kind), *ordering, out.site()
    )
    return out.take(kind)


@expands("atom(?:ic)?_(add|sub|min|max|and|or|xor|inc|dec|xchg|cmpxchg)")
def _old_atomic(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    others = {"inc": Operation.add, "dec": Operation.sub, "xchg": Operation.exchange, "cmpxchg": Operation.compare}
    out.give(*call.operands[:0:-1] or [constant(call.returns, 1)])
    return _atomic(out, call, (OPERATIONS | others)[name[1]], call.returns, _RELAXED, _RELAXED, Scope.device)


@expands("atomic_init")
def _atomic_init(out: Writer, call: BuiltInCall, _: re.Match[str]) -> None:
    out.store(call.operands[1], call.operands[0], size_of(call.operands[1].type))


@expands("atomic_(?:fetch_)?(add|sub|min|max|and|or|xor|load|store|exchange)(?:_explicit)?")
def _new_atomic(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    given = call.operands[1 : 1 if name[1] == "load" else 2]
    ordering = call.operands[1 + len(given) :]
    order, scope = _or_defaults(ordering, _SEQUENTIAL, Scope.device)
    out.give(*given)
    return _atomic(out, call, OPERATIONS[name[1]], given[0].type if given else call.returns, order, order, scope)


@expands("atomic_flag_(test_and_set|clear)(?:_explicit)?")
def _atomic_flag(out: Writer, call: BuiltInCall, name: re.Match[str]) -> Value:
    order, scope = _or_defaults(call.operands[1:], _SEQUENTIAL, Scope.device)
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
    old = _atomic(
        out, call, Operation.compare, expected.type, *_or_defaults(ordering, _SEQUENTIAL, _SEQUENTIAL, Scope.device)
    )
    out.store(old, place, size)
    return out.apply("icmp eq", old, expected)
