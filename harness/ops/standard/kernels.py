"""A plain kernel for each standard op. One file may serve several ops, each under `#if OP_NAME`."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pitchspec.device import KERNEL_FOLDER

_FOLDER = KERNEL_FOLDER / "standard"


@cache
def kernel_files() -> dict[str, Path]:
    """By op."""
    texts = {path: path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob("*.cl"))}
    return {name.lower(): path for path, text in texts.items() for name in re.findall(r"\b(?:op: |OP_)(\w+)", text)}


def kernel_text(name: str) -> str:
    """A file that stands alone, with this op's lines only."""
    text = "".join(_lines_for(f"OP_{name.upper()}", kernel_files()[name].read_text(encoding="utf-8")))
    text = re.sub(r'#include "(.*)"\n', lambda found: (_FOLDER / found[1]).read_text(encoding="utf-8"), text)
    return re.sub(r"KERNEL\(\w+\)", f"KERNEL({name}_kernel)", re.sub(r"op: \w+", f"op: {name}", text, count=1))


def _lines_for(macro: str, text: str) -> Iterator[str]:
    """Decides each `#if` that asks for ops. None of those has another `#if` inside it."""
    deciding = taken = False
    keeps = True
    for line in text.splitlines(keepends=True):
        directive, *condition = line.split() or [""]
        if line.startswith("#if OP_"):
            deciding, taken = True, False
        if deciding and directive in ("#if", "#elif", "#else"):
            keeps = not taken and (directive == "#else" or macro in condition)
            taken |= keeps
        elif deciding and directive == "#endif":
            deciding, keeps = False, True
        elif keeps:
            yield line
