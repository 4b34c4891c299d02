"""A call of ggml in its own terms, and as a C program that needs only ggml."""

import ctypes
from collections.abc import Callable, Mapping
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from pitchspec.harness.model.host import Transcript
from pitchspec.harness.subjects.strided import Blank, Strided
from pitchspec.reference.elements import element_type

from .graph import Graph, Session, Tensor

_MOST_BYTES = 2**22
_LINE_BYTES = 28
_TENSOR = "ggml_tensor"


def transcribe(session: Session, call: Callable[[Session], None], operands: Mapping[str, Strided]) -> Transcript:
    listing = _Listing(session, operands)
    call(session._replace(graph=lambda _: listing))
    return listing.transcript


class _Listing(Graph):
    """Builds the graph, notes each call that does so, and computes nothing."""

    def __init__(self, session: Session, operands: Mapping[str, Strided]) -> None:
        super().__init__(session)
        self._operands = operands
        self._names: dict[Tensor, str] = {}
        self._constants: dict[int, list[str]] = {}
        self._statements: list[str] = []
        self._lines: list[str] = []
        self._calls: list[str] = []

    def __getitem__(self, name: str) -> int:
        self._constants.setdefault(value := super().__getitem__(name), []).append(f"GGML_{name.upper()}")
        return value

    def __getattr__(self, name: str) -> Callable[..., Any]:
        call, (function, parameters) = super().__getattr__(name), self._api.function(name)
        own = ["ctx"] if "ggml_context" in parameters[0][0] else []

        def noted(*arguments: Any) -> Any:
            result, kinds = call(*arguments), (kind for kind, _ in parameters[len(own) :])
            text = f"ggml_{name}({', '.join([*own, *map(self._spelt, arguments, kinds)])})"
            is_new = function.restype is ctypes.c_void_p and result not in self._names  # type: ignore[attr-defined]
            if is_new:
                self._names[result] = f"t{len(self._names)}"
            self._statements.append(f"struct {_TENSOR} *{self._names[result]} = {text};" if is_new else f"{text};")
            self._calls += [f"{self._names[result]} = {text}" if is_new else text] if own else []
            return result

        return noted

    def _spelt(self, argument: Any, kind: str) -> str:
        if _TENSOR in kind:
            return self._names[argument] if argument else "NULL"
        if isinstance(argument, bytes):
            return f'"{argument.decode()}"'
        if isinstance(argument, ctypes.Array):
            return f"(int[]){{{', '.join(map(str, argument))}}}"
        if kind.startswith("enum"):
            prefix = kind.split()[-1].upper()
            return next((name for name in self._constants.get(argument, ()) if name.startswith(prefix)), str(argument))
        return repr(float(argument) if kind == "float" else int(argument))

    def tensor(self, operand: Strided, cached: bool = False) -> Tensor:
        calls = [*self._calls]
        tensor, self._calls = super().tensor(operand, cached), calls
        name = next(name for name, each in self._operands.items() if each is operand)
        block, size = element_type(operand.dtype).block, operand.memory.itemsize
        ne = [operand.shape[-1] * (block.elements if block else 1), *operand.shape[-2::-1]]
        nb, offset = [stride * size for stride in operand.strides[::-1]], (operand.offset - operand.guard) * size
        view = f", {offset} bytes into its source" if offset else ""
        self._lines.append(f"{self._names[tensor]} is {name}: {operand.dtype}, ne = {ne}, nb = {nb}{view}")
        return tensor

    def compute(self, result: Tensor, output: Strided) -> None:
        roots = [*self._roots, *([] if self._api.view_source(result) else [(output, result)])]
        operands, places = list(dict.fromkeys(operand for operand, _ in roots)), []
        is_small = sum(operand.memory.nbytes for operand in operands if not isinstance(operand, Blank)) <= _MOST_BYTES
        for number, operand in enumerate(operands if is_small else ()):
            first, *others = (self._names[root] for each, root in roots if each is operand)
            is_cached = bool(element_type(operand.dtype).block) and operand not in self._converted
            places.append(f"place(backend, ctx, {first}, {number}, {int(is_cached)}, {_literal(operand)});")
            places += [f"ggml_backend_tensor_alloc({first}->buffer, {each}, {first}->data);" for each in others]
        nodes = [f"ggml_build_forward_expand(graph, {self._names[node]});" for node in (*self.earlier, result)]
        program = Template(Path(__file__).with_name("program.c").read_text()).substitute(
            calls="\n    ".join(self._statements), places="\n    ".join(nodes + places), result=self._names[result]
        )
        call = f"in ggml's terms: {'; '.join(self._calls)}".replace("(ctx, ", "(")
        self.transcript = Transcript([call, *self._lines], program if is_small else "")


def _literal(operand: Strided) -> str:
    if isinstance(operand, Blank):
        return "NULL"
    content = operand.memory[operand.guard : len(operand.memory) - operand.guard].view(np.uint8).tobytes()
    pieces = (content[start : start + _LINE_BYTES] for start in range(0, len(content), _LINE_BYTES))
    return "".join('\n        "\\x' + piece.hex(" ").replace(" ", "\\x") + '"' for piece in pieces) or '""'
