"""One kernel of a source, as one device's compiler will see it."""

import dataclasses
from collections.abc import Collection, Sequence

from .backend import Backend
from .code import Code
from .emulation import features
from .errors import CannotCheck
from .jit import Constants
from .options import parse_options
from .predefined import Predefined
from .preprocessor import evaluated
from .program import Template, spell


class Reader:
    def __init__(self, backend: Backend, template: Template, options: Sequence[str], entry: str | None) -> None:
        self._template, self._entry = template, entry
        self._preprocessor, self._defines = template.preprocessor(), parse_options(options).defines
        self._predefined = Predefined(backend, options, features(backend.device))
        self._last: tuple[Constants, Code] | None = None
        self._reached: dict[Code, Code] = {}
        self._expanded: dict[Code, tuple[Template, Code]] = {}

    def code(self, constants: Constants, exactly: bool = False) -> Code:
        """The whole source, with these constants.

        `exactly` asks the compiler about every name in a condition, and not only about those reserved for it.
        """
        if not exactly and self._last and self._last[0] is constants:
            return self._last[1]
        ours = {**self._defines, **constants}
        while True:
            code, asked = self._preprocessor.read({**self._predefined.macros, **ours})
            if not self._predefined.learn(asked, ours if exactly else None):
                self._last = constants, code
                return code

    def entry_code(self, constants: Constants) -> Code:
        """The kernel that is checked, and what it calls."""
        code = self.code(constants)
        if code not in self._reached:
            self._reached[code] = code.reached_from(self._entry)
        return self._reached[code]

    def attribute(self, name: str, constants: Constants) -> tuple[int, ...] | None:
        """Its arguments, or none of them if they are beyond the preprocessor."""
        tokens = self.entry_code(constants).attribute(name)
        return None if tokens is None else evaluated(" ".join(str(constants.get(token, token)) for token in tokens))

    def expanded(self, constants: Constants, compiled: Collection[str] | None) -> tuple[Template, Code]:
        """The source after preprocessing, without its other kernels and what only they call; and its code."""
        spelled = {name: spell(value) for name, value in constants.items() if compiled is None or name in compiled}
        code = self.code(constants | spelled, exactly=True)
        if code not in self._expanded:
            text, kept = code.expansion, code
            if len(code.kernels) > 1:
                entry = self.pick(code.kernels)
                text, kept = code.expansion_for(entry), code.reached_from(entry)
            source = self._template.source.rewritten(text)
            self._expanded[code] = dataclasses.replace(self._template, source=source), kept
        return self._expanded[code]

    def pick(self, kernels: Collection[str]) -> str:
        """The one that is checked."""
        if self._entry in kernels or (self._entry is None and len(kernels) == 1):
            return self._entry or next(iter(kernels))
        if not kernels:
            raise CannotCheck("the source defines no kernel")
        wanted = f"there is no kernel {self._entry!r}" if self._entry else "say which to check with `entry`"
        raise CannotCheck(f"the source defines {', '.join(sorted(kernels))}; {wanted}")
