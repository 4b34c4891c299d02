"""Writes LLVM assembly, with the checked forms of its instructions."""

from collections.abc import Sequence

from pitchspec.device.causes import Cause
from pitchspec.device.errors import Unsupported

from . import abi
from .binary import Site
from .ir import Value, shape, size_of, vector_of

Operand = Value | int
"""A plain int is an i32."""


def address(number: int) -> Value:
    return Value("ptr", f"inttoptr (i64 {number} to ptr)")


def long(number: int) -> Value:
    return Value("i64", str(number))


def zero(kind: str) -> Value:
    return Value(kind, "zeroinitializer")


def constant(kind: str, number: float) -> Value:
    """The number in each component."""
    count, scalar = shape(kind)
    return Value(kind, str(number) if count == 1 else f"splat ({scalar} {number})")


def _typed(operand: Operand) -> Value:
    return operand if isinstance(operand, Value) else Value("i32", str(int(operand)))


class Writer:
    """A writer of instructions with no branches, so that the blocks of a function stay as they are."""

    def __init__(self, exact_division: bool) -> None:
        self.exact_division = exact_division
        """Whether the options ask that division and `sqrt` be correctly rounded."""
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.sites = [Site("", 0)]
        self.counters = self.comparisons = 0
        self.place = ("", 0)
        """The place of the instruction that is being rewritten."""

    def site(self, name: str = "", cause: Cause | None = None) -> int:
        if len(self.sites) == 2**abi.SITE_BITS:
            raise Unsupported("the program is too long for the sanitizer")
        self.sites.append(Site(*self.place, name, cause))
        return len(self.sites) - 1

    def let(self, kind: str, instruction: str) -> Value:
        name = f"%-{len(self.lines)}"  # No name of clang's has a hyphen.
        self.lines.append(instruction if kind == "void" else f"{name} = {instruction}")
        return Value(kind, name)

    def apply(self, opcode: str, left: Value, right: Value) -> Value:
        kind = vector_of(shape(left.type)[0], "i1") if "cmp " in opcode else left.type
        return self.let(kind, f"{opcode} {left}, {right.name}")

    def select(self, condition: Value, chosen: Value, otherwise: Value) -> Value:
        return self.let(chosen.type, f"select {condition}, {chosen}, {otherwise}")

    def cast(self, opcode: str, operand: Value, scalar: str) -> Value:
        """Each component to this type."""
        kind = vector_of(shape(operand.type)[0], scalar)
        return operand if kind == operand.type else self.let(kind, f"{opcode} {operand} to {kind}")

    def resized(self, operand: Value, scalar: str, signed: bool = False) -> Value:
        """An integer as one of another width."""
        narrows = int(scalar[1:]) < int(shape(operand.type)[1][1:])
        return self.cast("trunc" if narrows else "sext" if signed else "zext", operand, scalar)

    def components(self, operand: Value) -> list[Value]:
        count, scalar = shape(operand.type)
        return (
            [self.let(scalar, f"extractelement {operand}, i32 {n}") for n in range(count)] if count > 1 else [operand]
        )

    def vector(self, components: Sequence[Value]) -> Value:
        if len(components) == 1:
            return components[0]
        whole = zero(vector_of(len(components), components[0].type))
        for n, component in enumerate(components):
            whole = self.let(whole.type, f"insertelement {whole}, {component}, i32 {n}")
        return whole

    def call(self, kind: str, name: str, *operands: Operand, pure: bool = False, signed: bool = False) -> Value:
        """Writes a call of the runtime's `pitchspec_NAME`. `signed` says how a char or a short is widened."""
        values, widening = list(map(_typed, operands)), " signext" if signed else " zeroext"
        kinds = [each.type + (widening if each.type in ("i8", "i16") else "") for each in values]
        effects = "nounwind nonlazybind" + (" willreturn speculatable memory(none)" if pure else "")
        self.declarations[f"pitchspec_{name}"] = (
            f"declare {'' if kind == 'void' else 'noundef '}{kind} @pitchspec_{name}({', '.join(kinds)}) {effects}"
        )
        passed = ", ".join(f"{each} {operand.name}" for each, operand in zip(kinds, values, strict=True))
        return self.let(kind, f"call {kind} @pitchspec_{name}({passed})")

    def intrinsic(self, name: str, *operands: Value, kind: str = "") -> Value:
        """LLVM declares it by itself."""
        kind = kind or operands[0].type
        return self.let(kind, f"call {kind} @llvm.{name}({', '.join(map(str, operands))})")

    def undefined(self, kind: str, site: int) -> Value:
        """Zeros that count as undefined."""
        count, scalar = shape(kind)
        one = self.let(
            scalar, f"load {scalar}, {address(abi.UNDEFINED + 8 * site)}, align 8, !invariant.load !0, !noundef !0"
        )
        return self.vector([one] * count)

    def size(self, word: int) -> Value:
        """The linker puts the array at `abi.SIZES`. As a constant, it may be read early, and once."""
        self.declarations["sizes"] = f"@pitchspec_size_words = external constant [{abi.MAX_SIZES} x i32]"
        place = f"getelementptr inbounds (i32, ptr @pitchspec_size_words, i64 {word})"
        return self.let("i32", f"load i32, ptr {place}, align 4, !noundef !0, !nosanitize !0")

    def offset(self, pointer: Value, index: Value, step: int) -> Value:
        return self.let("ptr", f"getelementptr [{step} x i8], {pointer}, {index}")

    def description(self, kind: str, alignment: int, site: int, flags: int = 0) -> Value:
        """Gives the description of an access, as memory.c reads it."""
        return long(size_of(kind) << 32 | flags | min(alignment, 256) - 1 << abi.SITE_BITS | site)

    def load_real(self, kind: str, real: Value, alignment: int = 4) -> Value:
        # A misaligned access is reported, and must not crash. With `noundef` the optimiser adds no `freeze`, which
        # MemorySanitizer takes to define a value.
        return self.let(kind, f"load {kind}, {real}, align {min(alignment, 4)}, !noundef !0")

    def load(self, kind: str, pointer: Value, alignment: int, flags: int = 0) -> Value:
        real = self.call("ptr", "read", pointer, self.description(kind, alignment, self.site(), flags))
        return self.load_real(kind, real, alignment)

    def store(self, stored: Value, pointer: Value, alignment: int, private: bool = False) -> None:
        description = self.description(stored.type, alignment, self.site())
        real = self.call("ptr", "write", pointer, description)
        self.lines.append(f"store {stored}, {real}, align {min(alignment, 4)}")
        if not private:
            self.call("void", "written", pointer, description)

    def give(self, *values: Value) -> None:
        """Leaves them in the exchange."""
        for n, each in enumerate(values):
            self.lines.append(f"store {each}, {address(abi.EXCHANGE + n * abi.VALUE_BYTES)}, align 16")

    def take(self, kind: str) -> Value:
        """Loads what the runtime left in the exchange."""
        return self.load_real(kind, address(abi.EXCHANGE))
