"""Adds the checks to one function, before anything is optimised away."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pitchspec.device.causes import Cause
from pitchspec.device.errors import Unsupported

from . import abi
from .abi import Space
from .binary import Variable
from .built_ins import arithmetic, expand
from .built_ins.expansions import BuiltInCall
from .counters import FunctionCounters
from .ir import NAME, Function, Instruction, Value, demangled, is_plain, renamed, shape, size_of, split, value
from .writer import Writer, address, long, zero

_LOCAL_NAME = re.compile(rf"%{NAME}")
_CALL = re.compile(rf"(.*?) (?:\(.*\.\.\.\) )?@({NAME})\((.*)\)")
_SCALAR_POISONS = (
    re.compile(r"(?<![<%])(\b(i\d+|half|float|double) )poison\b(?![^<]*>)"),
    # A second operand, or one of a phi, has no type beside it.
    re.compile(r"^((?:\w+ )?(i\d+|half|float|double) (?:\S+, |.*\[ ))poison\b"),
)
_ARRAY_ELEMENT = re.compile(r"(\[(\d+) x [^,]*\]), ptr (.*), i64 0, (i64 \S+)")
_WORD = re.compile(r"i32, ptr (\S+), i64 (\d+)")
_SWAP = re.compile(r"@_Z\d+atom\w*_(cmpxchg|compare_exchange)")


@dataclass
class Context:
    """What the functions of a module share."""

    functions: set[str]
    global_types: dict[str, str]
    has_meetings: bool
    """Whether work-items wait for each other, so that the runtime must know how far each has come."""
    variables: list[tuple[Variable, str, Value | None]] = field(default_factory=list)
    """Each with its type and its initial value."""
    counters: dict[str, FunctionCounters] = field(default_factory=dict)
    """The counters of each function, by its name."""

    def declare(self, variable: Variable, kind: str, initial: Value | None = None) -> Value:
        """Gives the pointer to it."""
        self.variables.append((variable, kind, initial))
        if len(self.variables) >= 2 ** (62 - abi.OFFSET_BITS):
            raise Unsupported("the program has too many variables for the sanitizer")
        return address(abi.pointer(len(self.variables)))


def rewrite(out: Writer, function: Function, context: Context) -> dict[int, int]:
    """Gives the number of the variable that holds each parameter that is a structure."""
    return _Rewriter(out, function, context).run()


def _access(instruction: Instruction) -> tuple[Value, Value, int]:
    """The value that a load or a store moves, its pointer and its alignment."""
    moved, pointer, alignment = split(instruction.rest)
    own = Value(moved, instruction.result) if instruction.opcode == "load" else value(moved)
    return own, value(pointer), int(alignment.removeprefix("align "))


def _mask(shuffle: Instruction) -> list[int]:
    """-1 stands for a component that does not matter."""
    mask = value(split(shuffle.rest)[2])
    if mask.name == "zeroinitializer":
        return [0] * shape(mask.type)[0]
    return [int(word) if word.isdigit() else -1 for word in re.findall(r"i32 (\w+)", mask.name)]


def _loops(body: list[Instruction]) -> dict[int, int]:
    """Gives the index of each loop's last branch back, by the index at which it begins, after its label and any phi."""
    starts, label = {}, ""
    ends: dict[int, int] = {}
    for index, each in enumerate(body):
        label = each.rest if each.opcode == "label" else label
        if each.opcode in ("label", "phi"):
            starts[label] = index + 1
        elif each.opcode in ("br", "switch"):
            ends |= {starts[target]: index for target in re.findall(rf"label %({NAME})", each.rest) if target in starts}
    return ends


class _Rewriter:
    def __init__(self, out: Writer, function: Function, context: Context) -> None:
        self._out, self._function, self._context, body = out, function, context, function.body
        self._definitions = {each.result: each for each in body if each.result}
        mentions = [(name, each) for each in body for name in _LOCAL_NAME.findall(each.rest)]
        self._uses, self._users = Counter(name for name, _ in mentions), dict(mentions)
        self._types = {each.result: split(each.rest)[0] for each in body if each.opcode == "alloca"}
        self._declared = {name for name, each in mentions if "@llvm.lifetime.start" in each.rest}
        self._registers = {name for name, kind in self._types.items() if is_plain(kind)}
        """Variables that are only loaded and stored whole. They need no checks, and the optimiser removes them."""
        self._registers -= {
            name for name, each in mentions if name in self._registers and not self._is_whole(name, each)
        }
        self._subscripted: dict[str, Value] = {}
        """Where each vector was loaded from of which one component is about to be taken."""
        self._is_swapping = any(_SWAP.search(each.rest) for each in body if each.opcode == "call")
        self._counters = context.counters[function.name] = FunctionCounters(out, set(self._short_arms()))

    def _short_arms(self) -> Iterator[str]:
        """Gives the blocks that only compute and then jump ahead, which the optimiser may run unconditionally."""
        body, label = self._function.body, ""
        loops = {body[index - 1].rest for index in _loops(body)}
        for each in body[1:]:
            if each.opcode == "label":
                label = each.rest
            elif each.opcode in ("load", "store") and (pointer := _access(each)[1]).name not in self._registers:
                label = "" if self._size_at(pointer) is None else label
            elif label and each.opcode == "br" and each.rest.startswith("label") and each.rest[7:] not in loops:
                yield label

    def _is_whole(self, name: str, user: Instruction) -> bool:
        if user.opcode not in ("load", "store"):
            return "@llvm.lifetime" in user.rest
        moved, _, _ = _access(user)
        return moved.name != name and is_plain(moved.type) and size_of(moved.type) <= size_of(self._types[name], True)

    def run(self) -> dict[int, int]:
        out, function = self._out, self._function
        out.place = function.place
        parameters = [value(parameter) for parameter in function.parameters]
        by_value = {
            n: found[1] for n, text in enumerate(function.parameters) if (found := re.search(r"byval\((.*)\)", text))
        }
        heads = [f"ptr %-given{n}" if n in by_value else str(parameter) for n, parameter in enumerate(parameters)]
        out.lines += [
            f"define internal {function.returns} {renamed(function.name)}({', '.join(heads)}) #0 {{",
            str(function.body[0]),
        ]
        self._counters.see(function.body[0])
        structures = {}
        for n, kind in by_value.items():
            pointer = self._private_object(parameters[n].name, kind)
            size = Value("i64", f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)")
            out.call("void", "copy", pointer, Value("ptr", f"%-given{n}"), size, out.site())
            structures[n] = len(self._context.variables)
        self._rewrite_all([self._without_poison(instruction) for instruction in function.body[1:]])
        out.lines.append("}")
        return structures

    def _without_poison(self, instruction: Instruction) -> Instruction:
        """Clang folds such constants as 1 / 0 to `poison`, which would let the optimiser drop the code around them."""

        def undefined(found: re.Match[str]) -> str:
            self._out.place = instruction.place
            return found[1] + self._out.undefined(found[2], self._out.site(cause=Cause.undefined_constant)).name

        if "poison" not in instruction.rest or instruction.opcode == "shufflevector":
            return instruction
        rest = instruction.rest
        for pattern in _SCALAR_POISONS:
            count = 1
            while count:
                rest, count = pattern.subn(undefined, rest)
        return instruction._replace(rest=rest)

    def _rewrite_all(self, body: list[Instruction]) -> None:
        """A loop is known by a site at its end, so the call at its start gets the number only afterwards."""
        out, loops = self._out, _loops(body)
        pending: dict[int, list[int]] = {}
        for index, instruction in enumerate(body):
            out.place = instruction.place
            if index in loops and self._context.has_meetings:
                pending.setdefault(loops[index], []).append(len(out.lines))
                out.call("void", "iterate", 0)
            elif index in loops:
                out.call("void", "spend")
            self._counters.see(instruction)
            self._rewrite(instruction)
            for line in reversed(pending.get(index, [])):
                out.lines[line] = out.lines[line].replace("(i32 0)", f"(i32 {out.site()})")

    def _rewrite(self, instruction: Instruction) -> None:
        handler = getattr(self, f"_on_{instruction.opcode}", None)
        result = handler(instruction) if handler else self._keep(instruction)
        if result and instruction.result:
            self._out.lines.append(f"{instruction.result} = bitcast {result} to {result.type}")

    def _keep(self, instruction: Instruction) -> Value | None:
        self._out.lines.append(str(instruction))
        return None

    # Variables.

    def _site_of(self, name: str) -> int:
        return self._out.site(name[1:].removesuffix(".addr"), Cause.uninitialised)

    def _private_object(self, name: str, kind: str) -> Value:
        """OpenCL has no recursion, so one place for each variable is enough for a work-item."""
        pointer = self._context.declare(Variable(self._site_of(name), Space.private_memory), kind)
        self._out.lines.append(f"{name} = bitcast {pointer} to ptr")
        return pointer

    def _on_alloca(self, instruction: Instruction) -> None:
        name = instruction.result
        if name in self._registers:
            self._keep(instruction)
        else:
            self._private_object(name, self._types[name])
        if name not in self._declared and not name.endswith(".addr"):
            self._undefine(name)

    def _undefine(self, name: str) -> None:
        if name in self._registers:
            self._out.lines.append(f"store {self._out.undefined(self._types[name], self._site_of(name))}, ptr {name}")
        else:
            self._out.call("void", "declare", Value("ptr", name), self._site_of(name))

    # Accesses. Clang moves a whole vector to get at some components, but only those count for races.

    def _on_load(self, instruction: Instruction) -> Value | None:
        out, (loaded, pointer, alignment) = self._out, _access(instruction)
        if pointer.name in self._registers:
            return self._keep(instruction)
        if (word := self._size_at(pointer)) is not None:
            return out.size(word)
        self._check_subscripts(pointer)
        count, scalar = shape(loaded.type)
        user = self._users.get(loaded.name) if count > 1 and self._uses[loaded.name] == 1 else None
        if not user or user.opcode not in ("extractelement", "insertelement", "shufflevector"):
            return out.load(loaded.type, pointer, alignment, abi.MAY_BE_STALE if self._is_swapping else 0)
        store = self._users.get(user.result)
        writes = bool(store and store.opcode == "store" and self._written_components(store) is not None)
        components = [] if writes else self._read_components(user, loaded)
        if components is None or len(components) == count:
            return out.load(loaded.type, pointer, alignment)
        real = out.call("ptr", "locate", pointer, out.description(loaded.type, alignment, out.site()), writes)
        for index in components:
            self._read_component(pointer, index, scalar)
        if user.opcode == "extractelement":
            self._subscripted[loaded.name] = pointer
        return out.load_real(loaded.type, real, alignment)

    def _read_component(self, pointer: Value, index: Value, scalar: str) -> None:
        out = self._out
        own = out.offset(pointer, index, size_of(scalar))
        out.call("void", "read_component", own, out.description(scalar, 1, out.site()))

    def _size_at(self, pointer: Value) -> int | None:
        """Says which of a build's run-time numbers it points to, if any. Most reads are such, and need no check."""
        element = self._definitions.get(pointer.name)
        found = element and element.opcode == "getelementptr" and _WORD.fullmatch(element.rest)
        base = found and self._definitions.get(found[1])
        is_size = base and base.rest.startswith(f"ptr, ptr %{abi.SIZES_PARAMETER}.addr,")
        return int(found[2]) if found and is_size and int(found[2]) < abi.MAX_SIZES else None

    def _check_subscripts(self, pointer: Value) -> None:
        """Checks the subscripts of rows and members. A whole object's subscript is checked with the access."""
        made = self._definitions.get(pointer.name)
        while made and made.opcode == "getelementptr" and (found := _ARRAY_ELEMENT.fullmatch(made.rest)):
            kind, count, base, index = found.groups()
            is_whole = kind in (self._types.get(base), self._context.global_types.get(base))
            if not is_whole and int(count) > 1:  # An array of one may stand for any number.
                self._subscript(value(index), int(count), pointer)
            made = self._definitions.get(base)

    def _read_components(self, user: Instruction, loaded: Value) -> list[Value] | None:
        operands = split(user.rest)
        if user.opcode == "insertelement" or value(operands[0]) != loaded:
            return None
        if user.opcode == "extractelement":
            return []  # Its index may not be known yet.
        return [long(n) for n in sorted(set(_mask(user))) if 0 <= n < shape(loaded.type)[0]]

    def _written_components(self, store: Instruction) -> list[Value] | None:
        """Gives the changed components, if the store puts back a vector that was loaded from there."""
        stored, pointer, _ = _access(store)
        change = self._definitions.get(stored.name)
        if not change or change.opcode not in ("insertelement", "shufflevector"):
            return None
        operands = split(change.rest)
        old = value(operands[0])
        load = self._definitions.get(old.name)
        if not load or load.opcode != "load" or _access(load)[1] != pointer or old.type != stored.type:
            return None
        if change.opcode == "insertelement":
            return [value(operands[2])]
        mask = _mask(change)
        if any(n != place and n < len(mask) for place, n in enumerate(mask)):
            return None
        return [long(place) for place, n in enumerate(mask) if n != place]

    def _is_private(self, name: str) -> bool:
        while (made := self._definitions.get(name)) and made.opcode == "getelementptr":
            name = value(split(made.rest)[1]).name
        return name in self._types

    def _on_store(self, instruction: Instruction) -> None:
        out, (stored, pointer, alignment) = self._out, _access(instruction)
        if pointer.name in self._registers:
            self._keep(instruction)
            return
        self._check_subscripts(pointer)
        private, components = self._is_private(pointer.name), self._written_components(instruction)
        if components is None or private:
            out.store(stored, pointer, alignment, private)
            return
        count, scalar = shape(stored.type)
        for given in components:
            index = self._subscript(given, count, pointer)
            component = out.let(scalar, f"extractelement {stored}, {index}")
            out.store(component, out.offset(pointer, index, size_of(scalar)), 1)

    def _subscript(self, index: Value, count: int, pointer: Value) -> Value:
        """Gives one that is in range."""
        out = self._out
        if index.name.isdigit() and int(index.name) < count:
            return index
        return out.call("i64", "subscript", out.resized(index, "i64"), long(count), pointer, out.site())

    def _on_extractelement(self, instruction: Instruction) -> None:
        *operands, index = split(instruction.rest)
        vector = value(operands[0])
        count, scalar = shape(vector.type)
        checked = self._subscript(value(index), count, zero("ptr"))
        if vector.name in self._subscripted:
            self._read_component(self._subscripted[vector.name], checked, scalar)
        self._keep(instruction._replace(rest=", ".join([*operands, str(checked)])))

    _on_insertelement = _on_extractelement

    # Control.

    def _on_br(self, instruction: Instruction) -> None:
        if not instruction.rest.startswith("label"):
            self._out.lines.append(f"store volatile i32 {self._out.site()}, {address(abi.BRANCH)}, !nosanitize !0")
        self._keep(instruction)

    _on_switch = _on_br

    def _on_call(self, instruction: Instruction) -> Value | None:
        out, found = self._out, _CALL.fullmatch(instruction.rest)
        if not found:
            raise Unsupported("it has inline assembly or calls a block, which the sanitizer cannot run")
        returns, name, operands = found[1], found[2], [value(each) for each in split(found[3])]
        if name.startswith("llvm.lifetime.start"):
            self._undefine(operands[-1].name)
            return None
        if name not in self._context.functions:
            self._counters.built_in(demangled(name), operands)
            return expand(out, BuiltInCall(demangled(name), returns, operands))
        self._counters.call(name)
        if self._context.has_meetings:
            out.call("void", "enter", out.site())
        self._keep(instruction._replace(rest=f"{returns} {renamed(name)}({', '.join(map(str, operands))})"))
        if self._context.has_meetings:
            out.call("void", "leave")
        return None

    def _on_atomicrmw(self, instruction: Instruction) -> None:
        raise Unsupported("it uses an atomic operation of clang's own, which the sanitizer lacks")

    _on_cmpxchg = _on_atomicrmw

    # Arithmetic.

    def _operands(self, instruction: Instruction) -> tuple[Value, Value]:
        first, second = split(instruction.rest.removeprefix("nsw "))
        left = value(first)
        return left, Value(left.type, second)

    def _on_add(self, instruction: Instruction) -> Value | None:
        """Clang marks signed arithmetic on scalars with `nsw`. The result wraps round, and counts as undefined."""
        if not instruction.rest.startswith("nsw "):
            return self._keep(instruction)
        out, (left, right) = self._out, self._operands(instruction)
        pair = out.intrinsic(f"s{instruction.opcode}.with.overflow", left, right, kind=f"{{ {left.type}, i1 }}")
        result, overflowed = out.let(left.type, f"extractvalue {pair}, 0"), out.let("i1", f"extractvalue {pair}, 1")
        undefined = out.undefined(left.type, out.site(cause=Cause.signed_overflow))
        return out.apply("xor", out.select(overflowed, undefined, zero(left.type)), result)

    _on_sub = _on_mul = _on_add

    def _on_sdiv(self, instruction: Instruction) -> Value | None:
        left, right = self._operands(instruction)
        if right.name.isdigit() and int(right.name):
            return self._keep(instruction)
        name, signed = f"{instruction.opcode}_{shape(left.type)[1]}", instruction.opcode[0] == "s"
        return arithmetic.each(self._out, left.type, name, left, right, self._out.site(), signed=signed)

    _on_udiv = _on_srem = _on_urem = _on_sdiv

    def _on_fdiv(self, instruction: Instruction) -> Value:
        return arithmetic.divide(self._out, *self._operands(instruction))

    def _on_fptosi(self, instruction: Instruction) -> Value:
        real, _, kind = instruction.rest.rpartition(" to ")
        return arithmetic.to_integer(self._out, value(real), kind, signed=instruction.opcode == "fptosi")

    _on_fptoui = _on_fptosi
