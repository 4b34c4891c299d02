"""`pitchspec ops`."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

if TYPE_CHECKING:
    from pitchspec.harness.model.op import Op, Operand, Setting

_WIDTH = 118
_MOST_VALUES = 8


def ops(name: Annotated[str | None, Argument(metavar="[OP]", help="As a header names it.")] = None) -> None:
    """List the ops, or describe one. That gives its operands, parameters, macros and hard cases."""
    from pitchspec.harness.ops import find_op

    print("\n".join(_listing() if name is None else _description(find_op(name.strip(), Path()))))


def _listing() -> Iterator[str]:
    from pitchspec.harness.ops import BUILT_IN, installed_ops
    from pitchspec.harness.ops.standard import FAMILIES

    for family, members in {"clDNN and oneDNN": BUILT_IN.values(), **FAMILIES}.items():
        yield family
        yield from _table((op.name, op.about.partition("\n")[0]) for op in members)
    if installed := installed_ops():
        yield "installed, and preferred to a standard op of the same name"
        yield from _table((name, point.value) for name, point in installed.items())
    yield "`pitchspec ops OP` describes one."


def _description(op: "Op") -> Iterator[str]:
    from pitchspec.harness.ops.standard.call import AXES

    def shown(key: str, setting: "Setting") -> bool:
        return setting.axis in ("", "y", "x") and not (
            setting.size and key in AXES and key not in "bfyx" and op.any_rank
        )

    settings = {key: setting for key, setting in op.settings.items() if shown(key, setting)}
    hard = [(o.name, " ".join(text.split())) for o in op.operands if o.data and (text := inspect.getdoc(o.data))]
    sections = {
        "operands, in the order of the arguments": [(operand.name, _operand(operand)) for operand in op.operands],
        "sizes": [(key, s.about) for key, s in settings.items() if s.size],
        "parameters, with the default first": [(key, _parameter(s)) for key, s in settings.items() if not s.size],
        "hard cases": hard,
    }
    yield textwrap.fill(f"{op.name}  {op.about}", _WIDTH)
    for title, rows in sections.items():
        if rows:
            yield title
            yield from _table(rows)
    if macros := [macro for macro in op.default_constants if not (op.any_rank and re.search("_[VUWZ]$", macro))]:
        yield "macros, beside those of the tensors"
        yield textwrap.fill(" ".join(macros), _WIDTH, initial_indent="  ", subsequent_indent="  ")


def _operand(operand: "Operand") -> str:
    notes = {
        f"shape {operand.shape}": operand.shape,
        f"type {operand.dtype}, layout {operand.layout}": True,
        "never padded": not operand.padded,
        f"optional ({operand.flag})": operand.flag,
    }
    return "; ".join(filter(None, [operand.about, *(note for note, holds in notes.items() if holds)]))


def _parameter(setting: "Setting") -> str:
    values = [*dict.fromkeys(map(str, setting.options))]
    text = " | ".join(values[:_MOST_VALUES] + (["..."] if setting.open or values[_MOST_VALUES:] else []))
    if setting.feature:
        needs = "varies if the kernel reads it" if setting.implied else f"needs `features: {setting.feature}`"
        text += f"; {needs}"
    return f"{text}; {setting.about}" if setting.about else text


def _table(given: Iterable[tuple[str, str]]) -> Iterator[str]:
    rows = [*given]
    width = max(len(name) for name, _ in rows)
    for name, text in rows:
        yield textwrap.fill(f"  {name:{width}}  {text}", _WIDTH, subsequent_indent=" " * (width + 4))
