"""A source as one device's compiler would see it."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from pitchspec.device.backend import Backend
from pitchspec.device.coverage import Place
from pitchspec.device.emulate.emulation import features
from pitchspec.device.errors import BuildError
from pitchspec.device.source.code import Code
from pitchspec.device.source.features import language_features
from pitchspec.device.source.files import Source
from pitchspec.device.source.preprocessor import VERSIONS, preprocess

from .predefined import predefined_on
from .program import spell
from .template import Template
from .tensor_macros import Constants


def fixed_part(constants: Constants, numbers: frozenset[str] | None) -> Hashable:
    """Gives a key that differs between constants with other names, other texts, or other values of these numbers."""
    form = tuple(constants), tuple(map(type, constants.values()))
    return form, *map(constants.__getitem__, _fixed_names(*form, numbers))


@lru_cache(64)
def _fixed_names(names: tuple[str, ...], types: tuple[type, ...], numbers: frozenset[str] | None) -> list[str]:
    return [name for name, kind in zip(names, types, strict=True) if numbers is None or name in numbers or kind is str]


class Reader:
    def __init__(self, backend: Backend, template: Template, defines: Mapping[str, str], flags: Sequence[str]) -> None:
        self._template, self._predefined = template, predefined_on(backend, tuple(flags))
        extensions = backend.device.extensions | features(backend.device).keys()
        abilities = {f"FP{bits}_SUPPORTED": str(int(f"cl_khr_fp{bits}" in extensions)) for bits in (16, 64)}
        self._defines = {**(abilities if template.helpers else {}), **defines}
        self._tested, self._evaluated = set[str](), set[str]()
        """The names that conditions ask to be defined, and those whose values they have been seen to need."""
        self._note_conditions(template.source)
        self._codes: dict[Hashable, Code] = {}
        self.needed = frozenset[str]()
        """The numbers that the preprocessor has been seen to need."""
        self.lines = set[Place]()
        """The source's lines that some reading has kept."""

    def _note_conditions(self, source: Source) -> None:
        self._evaluated.update(name for name in VERSIONS if name in source.text)
        for directive in source.directives:
            if directive.word in ("ifdef", "ifndef", "elifdef", "elifndef"):
                self._tested.update(directive.names[:1])
            elif "defined" in directive.rest:
                self._tested.update(name for word, name in pairwise(directive.names) if word == "defined")

    def _predefined_but(self, given: Mapping[str, object]) -> dict[str, int | None]:
        found = self._predefined.among(self._tested - given.keys(), self._evaluated - given.keys())
        if (extensions := self._template.extensions) is None:
            return found
        own = {
            name: 1 for name in (*extensions, *language_features(extensions)) if name in self._tested | self._evaluated
        }
        return {name: value for name, value in found.items() if not name.startswith(("cl_", "__opencl_c_"))} | own

    def code(self, constants: Constants) -> Code:
        """Gives the expansion, in which the numbers that are not `needed` keep their names. Raises `BuildError`."""
        while (key := fixed_part(constants, self.needed)) not in self._codes:
            given = self._defines | constants | {n: spell(constants[n]) for n in self.needed & constants.keys()}
            predefined = self._predefined_but(given)
            found = preprocess(self._template.source, given, self._template.prelude, predefined)
            self.needed |= found.needed
            self._evaluated |= found.undefined
            if found.source is not self._template.source:
                self._note_conditions(found.source)
            if found.needed or self._predefined_but(given) != predefined:
                continue
            if found.errors:
                raise BuildError(found.errors)
            self._codes[key] = found.code
            self.lines |= found.lines
        return self._codes[key]
