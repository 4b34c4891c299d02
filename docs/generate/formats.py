"""The tables of the specification that list block formats and libraries' ops."""

import textwrap
from collections.abc import Callable

from tables import table

from pitchspec.harness.ops import BUILT_IN
from pitchspec.harness.ops.standard import STANDARD
from pitchspec.harness.subjects.libraries import find_library
from pitchspec.harness.subjects.libraries.subject import op_of
from pitchspec.reference.blocks import BLOCK_FORMATS
from pitchspec.reference.blocks.format import BlockFormat


def _formula(form: BlockFormat) -> str:
    quant = ("table[quant]" if form.quant.table else "quant") + (f" − {form.quant.zero:g}" if form.quant.zero else "")
    quant += " + delta" if form.delta else ""
    factors = ["d", form.scale and "scale", f"({quant})" if " " in quant else quant, form.signs and "sign"]
    offset = f" {'+' if form.sign > 0 else '−'} m" + " · minimum" * bool(form.minimum) if form.m else ""
    step = f"{form.quant.step:g} · " if form.quant.step != 1 else ""
    return step + " · ".join(filter(None, factors)) + offset


def block_formats() -> str:
    rows = (
        (f"`{name}`", form.elements, form.size, sum(piece.width for piece in form.quant.pieces), _formula(form))
        for name, form in BLOCK_FORMATS.items()
    )
    return table(("format", "elements", "bytes", "bits of quant", "element"), rows)


def library_ops() -> str:
    sections = []
    for name, title in {"ggml": "ggml", "openvino": "OpenVINO", "clblast": "CLBlast"}.items():
        ops = {op.name: op for op in map(op_of, find_library(name).routines)}
        own = {name: op for name, op in sorted(ops.items()) if op not in (STANDARD.get(name), BUILT_IN.get(name))}
        meanings = {name: " ".join(op.about.partition("\n\n")[0].split()) for name, op in own.items()}
        rows = ((f"`{name}`", meaning.replace("|", "\\|")) for name, meaning in meanings.items() if meaning)
        usual = ", ".join(f"`{name}`" for name, meaning in meanings.items() if not meaning)
        listed = textwrap.fill(f"These are named as in {title}, or after the steps that they chain: {usual}.", 120)
        sections.append(f"## {title}\n\n{listed}\n\n{table(('op', 'meaning'), rows)}")
    return "\n\n".join(sections)


BLOCKS: dict[str, Callable[[], str]] = {"block-formats": block_formats, "library-ops": library_ops}
