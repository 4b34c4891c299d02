"""Plants small faults in a kernel's source, one at a time, to see which of them the check notices."""

import dataclasses
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pitchspec.device.backends import Backends
from pitchspec.device.errors import BuildError, CannotCheck
from pitchspec.device.source import Source, blank_comments
from pitchspec.harness.model.result import Result
from pitchspec.harness.subjects.kernel.kernel import Kernel

from .search.options import SearchOptions
from .search.search import Search

_BETWEEN_OPERANDS = r"(?<=[\w)\]])\s*({})\s*(?=[\w(])"
_TYPE_WORDS = re.compile(
    r"(?:\b(?:u?(?:char|short|int|long)|float|half|double|void)\d*|_TYPE|\bconst|global|local)\s*$"
)
_SWAPS = {
    "operator": {"+": "-", "-": "+", "*": "+", "/": "%", "%": "/", "+=": "=", "&&": "||", "||": "&&", "==": "!="},
    "bound": {"<": "<=", "<=": "<", ">": ">=", ">=": ">"},
}
_OPERATOR = re.compile(_BETWEEN_OPERANDS.format(r"\+=|&&|\|\||==|<=|>=|[-+*/%<>]"))
_RENAMINGS = (
    ("swapped macro", r"(?<=_)X(?=_|$)", "Y"),
    ("swapped macro", r"(?<=_)Y(?=_|$)", "X"),
    ("swapped macro", r"^INPUT0(?=$|_(?!TYPE|LOAD|BITS))", "OUTPUT"),
    ("swapped macro", r"^OUTPUT(?=$|_(?!TYPE|STORE|BITS))", "INPUT0"),
    ("swapped macro", r"_Y_PITCH$", "_SIZE_X"),
    ("dropped offset", r"^\w+_(OFFSET|PAD_BEFORE_\w+)$|^PADDING_SIZE_\w$", "0"),
    ("dropped step", r"^(STRIDE|DILATION)_SIZE_\w$", "1"),
)
_BARRIER = re.compile(r"\b\w*barrier\s*\([^()\n]*\)")
_MARKER = re.compile(r'#line (\d+) "(.*)"')


class Mutant(NamedTuple):
    kind: str
    file: str
    line: int
    column: int
    old: str
    new: str
    start: int
    """Where `old` stands in the source's text."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.kind}: `{self.old}` to `{self.new}`"

    def planted_in(self, kernel: Kernel) -> Kernel:
        source = kernel.template.source
        text = source.text[: self.start] + self.new + source.text[self.start + len(self.old) :]
        return dataclasses.replace(
            kernel, template=dataclasses.replace(kernel.template, source=Source(text, source.lines))
        )


def mutants(source: Source, seed: int) -> list[Mutant]:
    """All that can be planted, shuffled so that any first few are a fair sample."""
    found, start, file, number = [], 0, "", 0
    for line, code in zip(source.text.split("\n"), blank_comments(source.text).split("\n"), strict=True):
        if marker := _MARKER.fullmatch(line):
            file, number = marker[2], int(marker[1]) - 1
        elif not re.match(r"\s*#\s*(?!define)", code):
            found += [Mutant(kind, file, number, at + 1, old, new, start + at) for kind, at, old, new in _edits(code)]
        start, number = start + len(line) + 1, number + 1
    random.Random(seed).shuffle(found)
    return found


def _edits(code: str) -> Iterator[tuple[str, int, str, str]]:
    for match in _OPERATOR.finditer(code):
        is_pointer = match[1] == "*" and _TYPE_WORDS.search(code[: match.start(1)][-40:])
        for kind, swaps in _SWAPS.items():
            if match[1] in swaps and not is_pointer:
                yield kind, match.start(1), match[1], swaps[match[1]]
    for match in re.finditer(r"\b[A-Z][A-Z\d_]+\b", code):
        for kind, pattern, replacement in _RENAMINGS:
            if (new := re.sub(pattern, replacement, match[0])) != match[0]:
                yield kind, match.start(), match[0], new
    for match in re.finditer(r"(?<=for)\s*\([\w\s]*=\s*(0)\s*;", code):
        yield "bound", match.start(1), "0", "1"
    for match in _BARRIER.finditer(code):
        yield "dropped barrier", match.start(), match[0], "(void)0"


def fate(mutant: Mutant, kernels: Sequence[Kernel], backends: Backends, options: SearchOptions) -> tuple[str, str]:
    """`caught` with the kind of fault, `survived`, or `unusable` with the reason. Any variant may catch it."""
    for kernel in kernels:
        result = Result(name=kernel.name, status="error")
        try:
            finding = Search(mutant.planted_in(kernel), backends, options, result, lambda: None).find_fault()
        except BuildError:
            return "unusable", "it does not build"
        except CannotCheck as error:
            return "unusable", str(error).partition("\n")[0]
        if finding:
            return "caught", f"{finding.kind}, by {finding.detector}, in case {result.cases}"
    return "survived", kernels[0].template.source.line(mutant.file, mutant.line).strip()
