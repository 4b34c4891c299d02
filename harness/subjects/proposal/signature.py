"""What a kernel's parameters are, and which of them are the op's operands."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pitchspec.device.build.tensor_macros import C_TYPES
from pitchspec.device.source.code import Code
from pitchspec.device.source.preprocessor import evaluated
from pitchspec.harness.model.op import Op

_DTYPES = {c_type: dtype for dtype, c_type in C_TYPES.items() if dtype not in ("bf16", "bool")}
_QUALIFIERS = {
    "global",
    "local",
    "private",
    "constant",
    "const",
    "restrict",
    "volatile",
    "*",
    "read_only",
    "write_only",
}
_OUTPUT = re.compile(r"out|dst|dest|res|target|top")


class Parameter(NamedTuple):
    name: str
    words: Sequence[str]
    """The tokens before its name, without their leading underscores."""

    @property
    def type(self) -> str:
        return " ".join(word for word in self.words if word not in _QUALIFIERS).replace("unsigned ", "u")

    @property
    def dtype(self) -> str | None:
        return _DTYPES.get(self.type.rstrip("0123456789"))

    @property
    def width(self) -> int:
        return int(re.sub(r"\D", "", self.type) or 1) if self.dtype else 1

    @property
    def is_image(self) -> bool:
        return self.type.startswith("image")

    @property
    def is_local(self) -> bool:
        return "local" in self.words

    @property
    def is_buffer(self) -> bool:
        return self.is_image or ("*" in self.words and not self.is_local)

    @property
    def is_read_only(self) -> bool:
        if self.is_image:
            return {"write_only", "read_write"}.isdisjoint(self.words)
        return not {"const", "constant"}.isdisjoint(self.words[: self.words.index("*")])


class Signature:
    def __init__(self, code: Code, entry: str) -> None:
        kernel = code.functions[entry][0]
        self.parameters = [Parameter(each[-1], [word.lstrip("_") for word in each[:-1]]) for each in kernel.parameters]
        self.buffers = [each for each in self.parameters if each.is_buffer]
        self.body = " ".join(token for found in code.functions.values() for token in found[0].body)
        self.group = evaluated(" ".join(words)) if (words := code.attribute("reqd_work_group_size")) else ()
        """The size of a work-group, if the kernel demands one."""
        self.width = max((each.width for each in self.buffers), default=1)
        """The elements in the widest vector that a parameter points to."""

    def writes(self, name: str) -> bool:
        return bool(re.search(rf"(\b{name} \[[^;=]*\]|[;{{)] \* {name}) [-+*/]?= ", self.body))


def operands_of(signature: Signature, op: Op) -> tuple[dict[str, str], dict[str, str]]:
    """Gives the operand of each pointer that can be matched with one, and the input that an output lies in."""
    outputs, inputs = (
        [o for o in op.operands if o.is_output == wanted and o.role != "scratch"] for wanted in (True, False)
    )
    writable = [each.name for each in signature.buffers if not each.is_read_only]
    likely = [name for name in writable if _OUTPUT.search(name.lower()) or signature.writes(name)]
    written = (likely or writable[-1:])[: len(outputs)]
    read = [each.name for each in signature.buffers if each.name not in written]
    operands = {name: operand.name for name, operand in zip(written, outputs, strict=False)}
    lacks_input = len(read) < sum(not operand.flag for operand in inputs)
    in_place = [name for name in written[:1] if lacks_input and not (read and _OUTPUT.search(name.lower()))]
    matched = dict(zip([*in_place, *read], (operand.name for operand in inputs), strict=False))
    return matched | operands, {operands[name]: matched[name] for name in in_place}
