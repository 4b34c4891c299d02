"""ggml's C interface through ctypes. Prototypes and constants change between releases, so clang reads them."""

import ctypes
import json
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pitchspec.device.errors import Unsupported
from pitchspec.device.source import clang

DECLARATIONS = "declarations.json"
_LIBRARIES = ("ggml-base", "ggml-cpu", "ggml-opencl", "ggml", "fields")
_TYPES = {"float": ctypes.c_float, "long": ctypes.c_int64, "bool": ctypes.c_bool, "_Bool": ctypes.c_bool}


def declarations(text: str, include: Path) -> str:
    """Gives, as JSON, the functions and the integer constants of ggml that a C file declares."""
    command = ("clang", "-xc", *clang.c_library_options(), f"-I{include}", "-")
    nodes = json.loads(clang.run(*command, "-fsyntax-only", "-Xclang", "-ast-dump=json", text=text))["inner"]
    plain = {node["name"]: _plain(node) for node in nodes if node["kind"] == "TypedefDecl"}
    functions = {}
    for node in nodes:
        if node["kind"] == "FunctionDecl" and node["name"].startswith("ggml_"):
            result = node["type"]["qualType"].partition("(")[0].strip()
            listed = [(_plain(p), p.get("name", "")) for p in node.get("inner", ()) if p["kind"] == "ParmVarDecl"]
            functions[node["name"]] = plain.get(result, result), listed
    macros = map(str.split, clang.run(*command, "-E", "-dM", text=text).splitlines())
    constants = {name: int(value[0]) for _, name, *value in macros if len(value) == 1 and value[0].isdecimal()}
    constants |= {name: value for node in nodes if node["kind"] == "EnumDecl" for name, value in _members(node)}
    return json.dumps([functions, {name.upper(): n for name, n in constants.items() if name.startswith("GGML_")}])


def _plain(node: dict[str, Any]) -> str:
    return str(node["type"].get("desugaredQualType", node["type"]["qualType"]))


def _members(enumeration: dict[str, Any]) -> Iterator[tuple[str, int]]:
    value = -1
    for member in enumeration.get("inner", ()):
        if member["kind"] == "EnumConstantDecl":
            stated = member
            while "value" not in stated and stated.get("inner"):
                stated = stated["inner"][0]
            yield member["name"], (value := int(stated.get("value", value + 1)))


class Function(NamedTuple):
    call: Callable[..., Any]
    parameters: list[tuple[str, str]]
    """The type and the name of each."""


def _ctype(spelling: str) -> Any:
    return ctypes.c_void_p if "*" in spelling else _TYPES.get(spelling.split()[-1], ctypes.c_int)


class Api:
    """Names go without `ggml_` and `GGML_`. One that the release lacks raises `Unsupported`."""

    def __init__(self, folder: Path) -> None:
        for name in _LIBRARIES:
            ctypes.CDLL(str(folder / f"lib{name}.so"), ctypes.RTLD_GLOBAL)
        self._library = ctypes.CDLL(None)
        self._prototypes, self._constants = json.loads((folder / DECLARATIONS).read_bytes())
        self.function = cache(self._function)

    def _function(self, name: str) -> Function:
        if (name := f"ggml_{name}") not in self._prototypes:
            raise Unsupported(f"this release has no {name}")
        (result, parameters), call = self._prototypes[name], self._library[name]
        call.restype, call.argtypes = _ctype(result), [_ctype(spelling) for spelling, _ in parameters]
        return Function(call, parameters)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        call = vars(self)[name] = self.function(name).call
        return call

    def address_of(self, variable: str) -> int:
        return ctypes.addressof(ctypes.c_char.in_dll(self._library, f"ggml_{variable}"))

    def has(self, name: str) -> bool:
        """Says whether the release has a function or a constant."""
        return f"ggml_{name}" in self._prototypes or f"GGML_{name.upper()}" in self._constants

    def members(self, prefix: str) -> list[str]:
        """Names the constants that begin so, in lower case and without that beginning."""
        start = f"GGML_{prefix}_"
        return [name.removeprefix(start).lower() for name in self._constants if name.startswith(start)]

    def __getitem__(self, name: str) -> int:
        if (name := f"GGML_{name.upper()}") not in self._constants:
            raise Unsupported(f"this release has no {name}")
        return int(self._constants[name])
