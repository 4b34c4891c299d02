"""The built-in functions that move plain memory, ask about pointers, or print."""

import re

from pitchspec.device.errors import Unsupported
from pitchspec.device.sanitizer import abi
from pitchspec.device.sanitizer.abi import Space
from pitchspec.device.sanitizer.ir import REALS, Value, shape, size_of, vector_of
from pitchspec.device.sanitizer.writer import Writer, constant, zero

from .arithmetic import converted
from .expansions import BuiltInCall, expands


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
    """Expands a hint, which may do nothing and touches no memory."""


@expands(r"llvm\.expect\..*")
def _expect(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    return call.operands[0]


@expands(r"llvm\.is\.constant\..*")
def _is_constant(out: Writer, call: BuiltInCall, _: re.Match[str]) -> Value:
    """The front end has answered where it could, and nothing is optimised before the checks."""
    return constant("i1", 0)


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
