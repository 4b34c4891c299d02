"""ggml's C interface through ctypes. Prototypes and constants are read from its headers, since both change."""

import ctypes
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pitchspec.device.errors import Unsupported
from pitchspec.device.source import blank_comments

_HEADERS = ("ggml.h", "ggml-alloc.h", "ggml-backend.h", "ggml-cpu.h", "ggml-opencl.h", "fields.h")
_LIBRARIES = ("ggml-base", "ggml-cpu", "ggml-opencl", "ggml", "fields")
_PROTOTYPE = re.compile(r"GGML_(?:BACKEND_)?API\s+([\w\s*]+?)\s*\bggml_(\w+)\s*\(([^()]*)\)")
_TYPES = {
    r"[*\[]|\bggml_backend\w*_t\b": ctypes.c_void_p,
    r"\bfloat\b": ctypes.c_float,
    r"\b(int64_t|size_t)\b": ctypes.c_int64,
    r"\bbool\b": ctypes.c_bool,
    "": ctypes.c_int,
}


class Function(NamedTuple):
    call: Callable[..., Any]
    parameters: list[str]


def _ctype(declaration: str) -> Any:
    return next(kind for pattern, kind in _TYPES.items() if re.search(pattern, declaration))


class Api:
    """Names go without `ggml_` and `GGML_`. One that the release lacks raises `Unsupported`."""

    def __init__(self, folder: Path) -> None:
        for name in _LIBRARIES:
            ctypes.CDLL(str(folder / f"lib{name}.so"), ctypes.RTLD_GLOBAL)
        self._library = ctypes.CDLL(None)
        text = blank_comments("\n".join((folder / "include" / name).read_text(errors="replace") for name in _HEADERS))
        self._prototypes = {name: (result, listed) for result, name, listed in _PROTOTYPE.findall(text)}
        self._constants = {name: int(value) for name, value in re.findall(r"#define\s+GGML_(\w+)\s+(\d+)\s", text)}
        for members in re.findall(r"\benum\s+\w+\s*\{(.*?)\}", text, re.DOTALL):
            value = -1
            for name, stated, shift in re.findall(r"GGML_(\w+)(?:\s*=\s*\(?(\d+)(?:\s*<<\s*(\d+))?)?", members):
                self._constants[name.upper()] = value = int(stated) << int(shift or 0) if stated else value + 1
        self.function = cache(self._function)

    def _function(self, name: str) -> Function:
        if name not in self._prototypes:
            raise Unsupported(f"this release has no ggml_{name}")
        (result, listed), call = self._prototypes[name], self._library[f"ggml_{name}"]
        parameters = [parameter for parameter in listed.split(",") if parameter.strip() not in ("", "void")]
        call.restype, call.argtypes = _ctype(result), [*map(_ctype, parameters)]
        return Function(call, parameters)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return self.function(name).call

    def __getitem__(self, name: str) -> int:
        if name.upper() not in self._constants:
            raise Unsupported(f"this release has no GGML_{name.upper()}")
        return self._constants[name.upper()]
