"""The macros that a device's compiler defines, found by asking it for those that a source's conditions name."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from pitchspec.device.backend import Backend
from pitchspec.device.emulate.emulation import features
from pitchspec.device.errors import BuildError, CannotCheck, Crash, Hang, Unfit
from pitchspec.device.launch import Buffer, Call, Launch, Program

_RESERVED = re.compile(r"(_|cl_|CL_|CLK_|FP_|POCL_).*")
_OF_THE_LANGUAGE = re.compile(
    r"(M|FLT|DBL|HALF|HUGE|ATOMIC)_.*|[SU]?(CHAR|SHRT|INT|LONG)_(MIN|MAX|BIT)|MAXFLOAT|INFINITY|NAN|NULL|[a-z].*"
)
"""OpenCL C's own constants are macros, and a runtime's built-in functions may be."""
_SECONDS = 10


def is_reserved(name: str) -> bool:
    return bool(_RESERVED.fullmatch(name))


class Predefined:
    def __init__(self, backend: Backend, options: Sequence[str]) -> None:
        self._backend, self._options = backend, tuple(options)
        self._answers: dict[tuple[str, bool], int | None] = {
            (name, valued): value for name, value in features(backend.device).items() for valued in (False, True)
        }
        """The value of each name, or None if it is not defined. The key says whether its value was asked for."""

    def among(self, tested: Collection[str], evaluated: Collection[str]) -> dict[str, int | None]:
        """Gives those of the names that are defined, with the values of the evaluated ones."""
        questions = [(name, name in evaluated) for name in sorted({*tested, *evaluated})]
        questions = [each for each in questions if is_reserved(each[0]) or _OF_THE_LANGUAGE.fullmatch(each[0])]
        if new := [question for question in questions if question not in self._answers]:
            self._answers |= zip(new, self._ask(new), strict=True)
        answers = ((name, valued, self._answers[name, valued]) for name, valued in questions)
        return {name: value if valued else None for name, valued, value in answers if value is not None}

    def _ask(self, questions: Sequence[tuple[str, bool]]) -> list[int | None]:
        body = "\n".join(line for place, question in enumerate(questions) for line in _probe(3 * place, *question))
        program = Program(f"__kernel void probe(__global ulong* found) {{\n{body}\n}}", self._options)
        zeros = np.zeros(3 * len(questions), np.uint64)
        try:
            outcome = self._backend.launch(Launch([Buffer(zeros)], [Call(program, "probe", [0], (1,), None)]), _SECONDS)
        except BuildError as error:
            raise BuildError(
                f"its options, or the compiler's macros in its conditions, are refused:\n{error}"
            ) from None
        except (Crash, Hang, Unfit) as error:
            raise CannotCheck(f"the compiler could not be asked for its macros: {error}") from None
        answers = (zeros if outcome.buffers[0] is None else outcome.buffers[0]).reshape(-1, 3).tolist()
        return [bits - (negative << 64) if defined else None for defined, negative, bits in answers]


predefined_on: Callable[..., Predefined] = lru_cache(16)(Predefined)
"""All sources that are built with the same options share the answers."""


def _probe(place: int, name: str, valued: bool) -> Iterator[str]:
    """The value is taken bit by bit, since only the preprocessor is sure to make a number of it."""
    yield f"#ifdef {name.partition('(')[0]}\nfound[{place}] = 1;"
    if valued:
        yield f"#if ({name} + 0) < 0\nfound[{place + 1}] = 1;\n#endif"
        for bit in range(64):
            yield f"#if ({name} + 0) >> {bit} & 1\nfound[{place + 2}] |= 1ul << {bit};\n#endif"
    yield "#endif"
