"""A plain kernel for each standard op. One file may serve several ops, each under `#if OP_NAME`."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.source.tokens import directives

_FOLDER = KERNEL_FOLDER / "standard"


@cache
def kernel_files() -> dict[str, Path]:
    """Gives the file of each op."""
    texts = {path: path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob("*.cl"))}
    return {name.lower(): path for path, text in texts.items() for name in re.findall(r"\b(?:op: |OP_)(\w+)", text)}


def kernel_text(name: str) -> str:
    """Gives a file that stands alone, with this op's lines only."""
    text = "".join(_for_op(f"OP_{name.upper()}", kernel_files()[name].read_text(encoding="utf-8")))
    text = re.sub(r'#include "(.*)"\n', lambda found: (_FOLDER / found[1]).read_text(encoding="utf-8"), text)
    return re.sub(r"KERNEL\(\w+\)", f"KERNEL({name}_kernel)", re.sub(r"op: \w+", f"op: {name}", text, count=1))


def _for_op(macro: str, text: str) -> Iterator[str]:
    """Gives the text with each `#if` that asks for ops decided. None of those has another `#if` inside it."""
    is_deciding, is_taken, keeps, position = False, False, True, 0
    for directive in directives(text):
        if directive.word == "if" and directive.names[0].startswith("OP_"):
            is_deciding, is_taken = True, False
        if is_deciding and directive.word in ("if", "elif", "else", "endif"):
            yield text[position : directive.start] if keeps else ""
            position, is_deciding = directive.end + 1, directive.word != "endif"
            keeps = not is_deciding or (not is_taken and (directive.word == "else" or macro in directive.names))
            is_taken |= keeps
    yield text[position:]
