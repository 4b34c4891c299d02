"""Plants small faults in a kernel's source, one at a time, to see which of them the check notices."""

import dataclasses
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pitchspec.device.source.code import closing
from pitchspec.device.source.files import Source, placed_lines
from pitchspec.device.source.tokens import TOKEN, blank_comments
from pitchspec.harness.model.observer import Observer
from pitchspec.harness.subjects.kernel.kernel import Kernel

from .runner import Runner
from .tasks import Task

_TYPE_WORD = re.compile(r"(?:u?(?:char|short|int|long)|float|half|double|void)\d*|\w*_TYPE|const|\w*(?:global|local)")
_SWAPS = {
    "operator": {"+": "-", "-": "+", "*": "+", "/": "%", "%": "/", "+=": "=", "&&": "||", "||": "&&", "==": "!="},
    "bound": {"<": "<=", "<=": "<", ">": ">=", ">=": ">"},
}
_RENAMINGS = (
    ("swapped macro", r"(?<=_)X(?=_|$)", "Y"),
    ("swapped macro", r"(?<=_)Y(?=_|$)", "X"),
    ("swapped macro", r"^INPUT0(?=$|_(?!TYPE|LOAD|BITS))", "OUTPUT"),
    ("swapped macro", r"^OUTPUT(?=$|_(?!TYPE|STORE|BITS))", "INPUT0"),
    ("swapped macro", r"_Y_PITCH$", "_SIZE_X"),
    ("dropped offset", r"^\w+_(OFFSET|PAD_BEFORE_\w+)$|^PADDING_SIZE_\w$", "0"),
    ("dropped step", r"^(STRIDE|DILATION)_SIZE_\w$", "1"),
)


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
        template = dataclasses.replace(kernel.template, source=dataclasses.replace(source, text=text))
        return dataclasses.replace(kernel, template=template)


def mutants(source: Source, seed: int) -> list[Mutant]:
    """Gives all that can be planted, shuffled so that any first few are a fair sample."""
    found, start = list[Mutant](), 0
    kept = {directive.start for directive in source.directives if directive.word != "define"}
    for (place, line), code in zip(placed_lines(source.text), blank_comments(source.text).split("\n"), strict=True):
        if place and start + len(code) - len(code.lstrip()) not in kept:
            found += [Mutant(kind, *place, at + 1, old, new, start + at) for kind, at, old, new in _edits(code)]
        start += len(line) + 1
    random.Random(seed).shuffle(found)
    return found


def _edits(line: str) -> Iterator[tuple[str, int, str, str]]:
    matches = list(TOKEN.finditer(line))
    tokens = [match[0] for match in matches]
    for place, (before, token, after) in enumerate(zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False)):
        at = matches[place].start()
        is_binary = re.fullmatch(r"[\w.]*\w|[)\]]", before) and re.match(r"[\w(]", after)
        if is_binary and not (token == "*" and _TYPE_WORD.fullmatch(before)):
            yield from ((kind, at, token, swaps[token]) for kind, swaps in _SWAPS.items() if token in swaps)
        for kind, pattern, replacement in _RENAMINGS if token.isupper() else ():
            if (new := re.sub(pattern, replacement, token)) != token:
                yield kind, at, token, new
        if (before, token, after) == ("=", "0", ";") and "for" in tokens[:place] and ";" not in tokens[:place]:
            yield "bound", at, "0", "1"
        if token.endswith("barrier") and after == "(" and (end := closing(tokens, place + 1)) < len(tokens):
            yield "dropped barrier", at, line[at : matches[end].end()], "(void)0"


def verdict_on(mutant: Mutant, tasks: Sequence[tuple[Task, Kernel]], runner: Runner) -> tuple[str, str]:
    """Gives `caught` with the kind of fault, `survived`, or `unusable` with the reason. Any variant may catch it."""
    for task, kernel in tasks:
        job = runner.job(task, next(iter(runner.backends)))
        job = dataclasses.replace(job, options=dataclasses.replace(job.options, explains=False))
        result = runner.perform(job, mutant.planted_in(kernel), "", Observer())
        for finding in result.findings:
            return "caught", f"{finding.kind}, by {finding.detector}, in case {result.cases}"
        if result.status != "passed":
            return "unusable", result.reason.partition("\n")[0].removesuffix(":")
    return "survived", tasks[0][1].template.source.line(mutant.file, mutant.line).strip()
