"""What a host's program is made of. A binary is the same, written out."""

import hashlib
import json
import pickle
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.emulate import qualcomm
from pitchspec.device.errors import BadOption, BuildError
from pitchspec.device.launch import Program
from pitchspec.device.sanitizer import toolchain
from pitchspec.device.sanitizer.front_end import SOURCE, linked, translated, with_includes
from pitchspec.device.sanitizer.ir import Module
from pitchspec.device.sanitizer.signatures import GLOBAL, Signature, signatures_of
from pitchspec.device.source.files import line_marker
from pitchspec.device.source.options import parse_options
from pitchspec.device.system import cache

from .stand_in import StandIn

_MAGIC = b"pitchspec program 1\n"


class Unit(NamedTuple):
    """One source, with the options that it is compiled with."""

    text: str
    options: str
    whole: str
    """The text with its includes in place, and with markers that name each line."""

    @property
    def name(self) -> str:
        """What the markers call the text's own lines."""
        return f"<program {hashlib.sha256(self.text.encode(errors='replace')).hexdigest()[:8]}>"

    def program(self, gpu: StandIn) -> Program:
        macros = [f"-D{head}={body}" for head, body in gpu.all_macros.items()]
        version = "-D__OPENCL_VERSION__={}{}0".format(*gpu.opencl)
        text = qualcomm.with_wide_vectors(self.whole) if qualcomm.EXTENSION in gpu.extensions else self.whole
        return Program(text, (version, *macros, *words_of(self.options)), extensions=gpu.all_extensions)


def words_of(options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise BadOption(f"error: in the build options: {error}") from None


def unit_of(
    text: str, options: str, headers: Mapping[str, str], folder: str, more: Sequence[Path], gpu: StandIn
) -> Unit:
    """Reads what a source includes: the host's own `headers`, files as seen from its working `folder`, and `more`."""
    unit = Unit(text, options, text.removeprefix("\ufeff").replace("\r\n", "\n"))
    program, whole = unit.program(gpu), unit.whole
    if "include" in text:
        with tempfile.TemporaryDirectory(prefix="pitchspec-") as own:
            # A header's name may lead out of the folder that holds them.
            root = Path(own, *"_" * max((name.count("..") for name in headers), default=0))
            for name, content in headers.items():
                (path := root / name.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(line_marker(1, name.replace('"', "_")) + content, errors="replace")
            named = parse_options(program.options).include_folders
            places = root, *(Path(folder, each) for each in (*named, "")), *more
            options_first = (*(f"-I{place}" for place in places), *program.options)
            whole = with_includes(Program(whole, options_first, extensions=program.extensions))
    whole = line_marker(1, unit.name) + whole.replace(f'"{SOURCE}"', f'"{unit.name}"')
    return Unit(whole if headers else text, options, whole)


class Executable:
    def __init__(self, units: Sequence[Unit], gpu: StandIn) -> None:
        self.units, self.gpu = tuple(units), gpu
        self._programs = [unit.program(gpu) for unit in units]
        self.key = " ".join([toolchain.fingerprint(), *(program.key for program in self._programs)])

    @cached_property
    def module(self) -> Module:
        return Module(linked([translated(program, len(self.units) == 1) for program in self._programs]))

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """Raises `BuildError`."""
        if stored := cache.recall("signatures", self.key):
            found: dict[str, Signature] = pickle.loads(stored)
        else:
            cache.keep("signatures", self.key, pickle.dumps(found := signatures_of(self.module)))
        for name, signature in found.items():
            if signature.required_lanes not in (None, self.gpu.lanes, *self.gpu.widths):
                raise BuildError(
                    f"error: {name} requires sub-groups of {signature.required_lanes}, which the GPU lacks"
                )
        return found

    @property
    def variable_bytes(self) -> int:
        """The size of its variables in global memory."""
        return sum(
            self.module.layout(each.value.type)[0] for each in self.module.globals if each.address_space == GLOBAL
        )

    @cached_property
    def non_uniform(self) -> bool:
        """Whether a local size need not divide the global size."""
        return self.gpu.opencl >= (2, 0) and all(parse_options(each.options).non_uniform for each in self._programs)

    @property
    def is_exact(self) -> bool:
        return all("-cl-fp32-correctly-rounded-divide-sqrt" in each.options for each in self._programs)


def joined(units: Sequence[Unit]) -> tuple[str, str]:
    """Gives one text and its options for the parts of a linked program, each with its own macros."""
    if len(units) == 1:
        return units[0].text, units[0].options
    pieces = []
    for unit in units:
        defines = parse_options(words_of(unit.options)).defines
        pieces += [*(f"#define {head} {body}" for head, body in defines.items()), unit.whole]
        pieces += [f"#undef {head.partition('(')[0]}" for head in defines]
    return "\n".join(pieces), " ".join(parse_options(words_of(units[0].options)).flags)


def binary_of(kind: int, units: Sequence[Unit]) -> bytes:
    return _MAGIC + json.dumps([kind, units]).encode()


def read_binary(binary: bytes) -> tuple[int, list[Unit]] | None:
    """Gives the kind of binary and its units, or None if it is another driver's. Some hosts add zeros to one."""
    try:
        kind, units = json.loads(binary.removeprefix(_MAGIC).rstrip(b"\0") if binary.startswith(_MAGIC) else b"")
        return int(kind), [Unit(*map(str, unit)) for unit in units]
    except (ValueError, TypeError):
        return None
