"""The macros that a device's compiler defines, found by asking it for those that a source's conditions name."""

from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from .backend import Backend
from .errors import BuildError, CannotCheck, Crash, Hang, Unfit
from .launch import Buffer, Call, Launch, Program
from .preprocessor import Asked

_PREFIXES = ("_", "cl_", "CL_", "CLK_", "FP_", "POCL_")
_SECONDS = 10


def is_reserved(name: str) -> bool:
    return name.startswith(_PREFIXES)


class Predefined:
    def __init__(self, backend: Backend, options: Sequence[str], added: Mapping[str, int]) -> None:
        """`added` are those that the emulation defines."""
        self._backend, self._options = backend, tuple(options)
        self._settled: set[tuple[Asked, bool]] = set()
        self._known: set[tuple[str, bool]] = set()
        self.macros: dict[str, int] = dict(added)

    def learn(self, asked: Asked, given: Container[str] | None = None) -> bool:
        """Says whether anything was new. Only reserved names are asked for, or else all that are not `given`."""
        if (asked, given is None) in self._settled:
            return False
        self._settled.add((asked, given is None))
        questions = {(name, False) for name in asked.defined} | {(name, True) for name in asked.values}
        new = sorted(
            (name, valued)
            for name, valued in questions - self._known
            if "(" not in name and (is_reserved(name) if given is None else name not in given)
        )
        self._known.update(new)
        for (name, valued), (defined, value) in zip(new, self._ask(new) if new else [], strict=True):
            if defined and (valued or name not in self.macros):
                self.macros[name] = value
        return bool(new)

    def _ask(self, questions: Sequence[tuple[str, bool]]) -> list[list[int]]:
        body = "\n".join(line for place, question in enumerate(questions) for line in _probe(2 * place, *question))
        program = Program(f"__kernel void probe(__global int* found) {{\n{body}\n}}", self._options)
        zeros = np.zeros(2 * len(questions), np.int32)
        try:
            outcome = self._backend.launch(Launch([Buffer(zeros)], [Call(program, "probe", [0], (1,), None)]), _SECONDS)
        except BuildError as error:
            raise BuildError(
                f"its options, or the compiler's macros in its conditions, are refused:\n{error}"
            ) from None
        except (Crash, Hang, Unfit) as error:
            raise CannotCheck(f"the compiler could not be asked for its macros: {error}") from None
        answers: list[list[int]] = (zeros if outcome.buffers[0] is None else outcome.buffers[0]).reshape(-1, 2).tolist()
        return answers


def _probe(place: int, name: str, valued: bool) -> Iterator[str]:
    """The value is taken bit by bit, since only the preprocessor is sure to make a number of it."""
    yield f"#ifdef {name}\nfound[{place}] = 1;"
    for bit in range(31) if valued else ():
        yield f"#if ({name} + 0) >> {bit} & 1\nfound[{place + 1}] |= 1 << {bit};\n#endif"
    yield "#endif"
