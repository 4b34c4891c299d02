"""Makes a short copy of the library of `pitchspec setup`'s PoCL, with the built-in functions that most kernels call."""

import ctypes
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pitchspec.device.errors import CannotCheck

from .own_runtime import pocl_data, prefix

_ON_VECTORS = re.compile(
    r"v(load|store).*|convert_[a-z]+\d+|(read|write)_image.*|f?(min|max|abs)|(mad|mul)(24)?|fma|dot|select|clamp"
    r"|any|all|is.*|floor|round|rint|(native_)?(exp2?|log|r?sqrt)|tanh"
)
"""All functions of scalars are copied, and these of vectors."""
_OF_DOUBLES = re.compile(r"Dv\d+_d|double")
_RENAMED = "_cl_"
"""PoCL's headers put this before most names. The plain ones serve SPIR-V."""
_INTERNAL_LINKAGE = 8
_LIBRARIES = "kernel-*.bc"
"""There is one for each kind of processor."""


def copies() -> Path:
    return pocl_data() / "common"


def make_copies() -> None:
    """Loads LLVM, so it is called in a process of its own."""
    if not (found := sorted(prefix().glob("lib/libLLVM.so.*"))):
        raise CannotCheck("PoCL has no LLVM beside it")
    llvm = _Llvm(found[0])
    (draft := copies().with_suffix(".draft")).mkdir(exist_ok=True)
    for library in pocl_data().glob(_LIBRARIES):
        llvm.copy_common(library, draft / library.name)
    draft.rename(copies())


class _Llvm:
    """The C interface of the LLVM that PoCL itself uses."""

    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path))

    def _call(self, name: str, *arguments: object, gives: Any = ctypes.c_void_p) -> Any:
        function = self._library[f"LLVM{name}"]
        function.restype = gives
        result = function(*arguments)
        return ctypes.c_void_p(result) if gives is ctypes.c_void_p else result

    def _must(self, name: str, *arguments: object) -> None:
        if self._call(name, *arguments, gives=ctypes.c_int):
            raise CannotCheck(f"PoCL's built-in functions could not be copied: LLVM{name} failed")

    def _functions(self, module: object) -> Iterator[tuple[object, str]]:
        function = self._call("GetFirstFunction", module)
        while function:
            if not self._call("IsDeclaration", function, gives=ctypes.c_int):
                yield function, self._call("GetValueName", function, gives=ctypes.c_char_p).decode()
            function = self._call("GetNextFunction", function)

    def copy_common(self, source: Path, target: Path) -> None:
        """The linker takes an internal function only if something that it has taken calls that."""
        context, content, module, message = self._call("ContextCreate"), *(ctypes.c_void_p() for _ in range(3))
        self._must("CreateMemoryBufferWithContentsOfFile", bytes(source), ctypes.byref(content), ctypes.byref(message))
        self._must("GetBitcodeModuleInContext2", context, content, ctypes.byref(module))
        functions = [*self._functions(module)]
        names = {_source_name(symbol) for _, symbol in functions}
        for function, symbol in functions:
            if _RENAMED + _source_name(symbol) in names or not _is_common(symbol):
                self._call("SetLinkage", function, _INTERNAL_LINKAGE, gives=None)
        copy = self._call("ModuleCreateWithNameInContext", b"", context)
        self._must("LinkModules2", copy, module)
        self._must("WriteBitcodeToFile", copy, bytes(target))
        self._call("ContextDispose", context, gives=None)


def _source_name(symbol: str) -> str:
    mangled = re.match(r"_Z(\d+)(.*)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else symbol


def _is_common(symbol: str) -> bool:
    if "Dv" in symbol:  # The mangling of a vector.
        name = _source_name(symbol).removeprefix(_RENAMED)
        return bool(_ON_VECTORS.fullmatch(name)) and not _OF_DOUBLES.search(symbol)
    return not symbol.startswith("Sleef_")  # Only the library itself calls these.
