"""Counts branches, and watches the operands of comparisons.

A counter goes before a branch and never into its arms, so the optimiser may still turn a short one into a select, and
then lose an uninitialised value that is not used. The count of each block follows from those of the edges into it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

import numpy as np

from pitchspec.device.coverage import Block, Branch, Comparison, CoverageMap, Place, Side
from pitchspec.device.errors import Unsupported

from . import abi
from .binary import Counters
from .ir import NAME, REALS, Instruction, Symbol, Value, shape, split, value
from .writer import Writer, address, constant, long

_LABEL = re.compile(rf"label %({NAME})")
_CASE = re.compile(rf"(i\d+ -?\d+), label %{NAME}")
_NOT_EQUAL = Side.below | Side.above
_HOLDS = {
    **{"eq": Side.equal, "lt": Side.below, "gt": Side.above},
    **{"ne": _NOT_EQUAL, "ge": Side.equal | Side.above, "le": Side.below | Side.equal},
}
_COMPARING = {
    **dict.fromkeys(("min", "max", "fmin", "fmax", "clamp", "step", "isless", "isgreaterequal"), Side.below),
    **dict.fromkeys(("isgreater", "islessequal"), Side.above),
    **dict.fromkeys(("isequal", "isnotequal", "islessgreater"), Side.equal),
}
"""The built-in functions that compare their first argument with the others."""
_LEAST_BLOCK = 17
"""Random sizes meet every remainder of a shorter block, and such divisions fill the inner loops."""
_LEAST_MASK = 64


@dataclass(eq=False)
class _Block:
    counters: list[int] = field(default_factory=list)
    sources: list["_Block"] = field(default_factory=list)
    """The earlier blocks that jump here with no condition."""
    places: set[Place] = field(default_factory=set)
    jumps: set[Place] = field(default_factory=set)
    """The places of its jumps, which clang often puts on another statement's line."""
    callees: list[str] = field(default_factory=list)


class FunctionCounters:
    """Is shown each instruction of a function before that is rewritten."""

    def __init__(self, out: Writer, quiet: Collection[str]) -> None:
        """The `quiet` blocks get no calls of the runtime's."""
        self._out, self._quiet, self._label = out, quiet, ""
        self._ahead: dict[str, _Block] = {}
        self.blocks: dict[str, _Block] = {}
        self.branches: list[tuple[Place, list[int]]] = []
        self.comparisons: list[tuple[Comparison, int]] = []

    def see(self, instruction: Instruction) -> None:
        opcode, rest = instruction.opcode, instruction.rest
        if opcode == "label":
            self._label, self.blocks[rest] = rest, self._ahead.pop(rest, _Block())
            return
        block = self.blocks[self._label]
        if instruction.is_placed and "@llvm.lifetime" not in rest:
            is_jump = opcode in ("br", "ret", "unreachable") or "%cleanup.dest" in rest
            (block.jumps if is_jump else block.places).add(instruction.place)
        if opcode in ("br", "switch"):
            self._jump(instruction)
        elif opcode in ("icmp", "fcmp", "sdiv", "udiv", "srem", "urem", "and"):
            self._operator(opcode, rest)

    def call(self, name: str) -> None:
        self.blocks[self._label].callees.append(name)

    def built_in(self, symbol: Symbol, operands: list[Value]) -> None:
        for right in operands[1:] if symbol.name in _COMPARING else ():
            self._watch(operands[0], right, _COMPARING[symbol.name], symbol.codes[0] in "csil")

    def _jump(self, instruction: Instruction) -> None:
        out, labels = self._out, _LABEL.findall(instruction.rest)
        if instruction.rest.startswith("label"):
            if labels[0] in self.blocks:
                self.blocks[labels[0]].counters.append(count(out, long(0), 1))
            else:
                self._target(labels[0]).sources.append(self.blocks[self._label])
            return
        tested = value(split(instruction.rest)[0])
        is_written = tested.name.startswith("%") and not tested.name.startswith("%cleanup.dest")
        if instruction.opcode == "br":
            way = out.select(tested, long(0), long(1))
        else:
            labels, way = [*labels[1:], labels[0]], long(len(labels) - 1)
            for number, case in enumerate(map(value, _CASE.findall(instruction.rest))):
                way = out.select(out.apply("icmp eq", tested, case), long(number), way)
                if is_written:
                    self._watch(tested, case, Side.equal, signed=True)
        first = count(out, way, len(labels))
        for counter, label in enumerate(labels, first):
            self._target(label).counters.append(counter)
        if is_written:
            self.branches.append((instruction.place, [*range(first, first + len(labels))]))

    def _target(self, label: str) -> _Block:
        return self.blocks.get(label) or self._ahead.setdefault(label, _Block())

    def _operator(self, opcode: str, rest: str) -> None:
        predicate, _, rest = rest.partition(" ") if opcode.endswith("cmp") else ("", "", rest)
        first, second = split(rest)
        left = value(first)
        right, number = Value(left.type, second), int(second) if second.isdigit() else None
        if predicate[-2:] in _HOLDS:
            self._watch(left, right, _HOLDS[predicate[-2:]], not predicate.startswith("u"))
        elif opcode == "and" and number and number & (number + 1) == 0 and _LEAST_MASK <= number + 1 < 2**24:
            self._watch(left, constant(left.type, number + 1), Side.below, signed=False, is_division=True)
        elif opcode[1:] in ("div", "rem") and (number is None or number >= _LEAST_BLOCK):
            self._watch(left, right, Side.below, opcode[0] == "s", is_division=True)

    def _watch(self, left: Value, right: Value, holds: Side, signed: bool, is_division: bool = False) -> None:
        """Of a vector, only the first component is watched."""
        out, scalar = self._out, shape(left.type)[1]
        if scalar in ("ptr", "i1") or self._label in self._quiet or out.comparisons == abi.MAX_COMPARISONS:
            return
        firsts = (
            each if each.type == scalar else out.let(scalar, f"extractelement {each}, i32 0") for each in (left, right)
        )
        doubles = [
            out.cast("fpext" if scalar in REALS else "sitofp" if signed else "uitofp", each, "double")
            for each in firsts
        ]
        out.call("void", "compare", out.comparisons, *doubles)
        out.lines[-1] += ", !nosanitize !0"
        self.comparisons.append((Comparison(out.place, 0, holds, scalar in REALS, is_division), out.comparisons))
        out.comparisons += 1


def count(out: Writer, which: Value, number: int) -> int:
    """Makes so many counters, adds 1 to one of them, and gives the first one's index."""
    first, out.counters = out.counters, out.counters + number
    if out.counters > abi.MAX_COUNTERS:
        raise Unsupported("the program is too long for the sanitizer")
    counter = out.offset(address(abi.COUNTERS + 4 * first), which, 4)
    before = out.let("i32", f"load volatile i32, {counter}, !nosanitize !0")
    out.lines.append(f"store volatile {out.apply('add', before, constant('i32', 1))}, {counter}, !nosanitize !0")
    return first


def counters_of(
    kernel: str, functions: Mapping[str, FunctionCounters], jump_lines: Collection[Place], entered: int
) -> Counters:
    """Gives a kernel's counters. `entered` counts its work-items, and `jump_lines` hold `return`, `break` and so on."""
    own = [(name, functions[name]) for name in _callers_first(kernel, functions)]
    slots, numbers, blocks = {entered: 0}, dict[_Block, int](), list[Block]()
    callers: dict[str, list[_Block]] = {}
    lines: dict[Place, list[int]] = {}
    jumps: dict[Place, list[int]] = {}
    for name, function in own:
        for place, block in enumerate(function.blocks.values()):
            sources = block.sources if place else callers.get(name, [])
            counters = [entered] if not blocks else block.counters
            blocks.append(
                Block([slots.setdefault(each, len(slots)) for each in counters], [numbers[s] for s in sources])
            )
            numbers[block] = len(numbers)
            for callee in block.callees:
                callers.setdefault(callee, []).append(block)
            for line in sorted(block.places):
                lines.setdefault(line, []).append(numbers[block])
            jumps = {line: [numbers[block]] for line in sorted(block.jumps) if line in jump_lines} | jumps
    conditions = [each for _, function in own for each in function.branches]
    branches = {
        Branch(place, number, way): slots[counter]
        for (place, counters), number in zip(conditions, _numbered(place for place, _ in conditions), strict=True)
        for way, counter in enumerate(counters)
    }
    watched = [each for _, function in own for each in function.comparisons]
    ordinals = _numbered(comparison.place for comparison, _ in watched)
    comparisons = [comparison._replace(number=n) for (comparison, _), n in zip(watched, ordinals, strict=True)]
    coverage = CoverageMap(blocks, jumps | lines, branches, comparisons)
    return Counters(coverage, np.array([*slots]), np.array([slot for _, slot in watched], np.intp))


def _numbered(places: Iterator[Place]) -> Iterator[int]:
    seen: Counter[Place] = Counter()
    for place in places:
        yield seen[place]
        seen[place] += 1


def _callers_first(kernel: str, functions: Mapping[str, FunctionCounters]) -> list[str]:
    callees: dict[str, list[str]] = {}
    waiting = [kernel]
    while waiting:
        if (name := waiting.pop()) not in callees:
            callees[name] = [callee for block in functions[name].blocks.values() for callee in block.callees]
            waiting += callees[name]
    try:
        return [*TopologicalSorter(callees).static_order()][::-1]
    except CycleError:  # OpenCL forbids recursion, but clang takes it.
        return [*callees]
