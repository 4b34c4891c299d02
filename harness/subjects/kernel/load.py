"""From a file and flags to kernels."""

import dataclasses
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import load_source, read_text
from pitchspec.device.source.options import parse_options
from pitchspec.harness.model.op import Op
from pitchspec.harness.ops import find_op
from pitchspec.harness.ops.no_op import no_op
from pitchspec.harness.subjects.header.comments import Entry, header_with_flags, read_header, split_items
from pitchspec.harness.user_code.extensions import add_installed_layouts
from pitchspec.reference.errors import unknown

from . import custom_layer
from .declaration import Declaration, options_in
from .kernel import Kernel
from .mistakes import declared_by
from .plan import HostRules
from .upstream import UPSTREAM, declared_by_host

_INHERITED = ("op", "layouts", "dtypes", "global_size", "local_size", "precondition", "defines", "sub_group_size")


def built_in_kernels() -> dict[str, Path]:
    return {path.stem: path for path in sorted(KERNEL_FOLDER.glob("*.cl"))}


def load_kernels(path: Path, flags: Sequence[Entry] = (), name: str | None = None) -> list[Kernel]:
    """Every variant that the file's header lists. Flags count as later lines of the header."""
    if path.suffix.lower() == ".xml":
        return _custom_layers(path, flags, name or str(path))
    text = read_text(path)
    return declare(name or str(path), [(path, text)], header_with_flags(path, text, flags))


def _custom_layers(path: Path, flags: Sequence[Entry], file: str) -> list[Kernel]:
    """The variants of each layer. `entry` picks layers, by their own name or their kernel's."""
    layers = custom_layer.read_layers(path)
    if not any(flag.key == "op" for flag in flags):
        raise CannotCheck(f"{file}: the XML does not say what a layer computes; pass --op")
    names = {name: (name, custom_layer.entry_point(layer)) for name, layer in layers.items()}
    wanted = next((flag.text for flag in reversed(flags) if flag.key == "entry"), None)
    chosen = [name for name in layers if wanted in (None, *names[name])]
    if not chosen:
        raise CannotCheck(
            f"{file}: {unknown('layer', str(wanted), [name for pair in names.values() for name in pair])}"
        )
    op, kernels = named_op(file, flags), []
    for name in chosen:
        entries = [*custom_layer.entries_of(layers[name], op), *(flag for flag in flags if flag.key != "entry")]
        sources, told_apart = (
            custom_layer.sources_of(layers[name], path.parent),
            {"kernel": name} if len(layers) > 1 else {},
        )
        for kernel in declare(file + (f"[{name}]" if told_apart else ""), sources, entries):
            kernels.append(dataclasses.replace(kernel, file_name=file, identity={**told_apart, **kernel.identity}))
    return kernels


def declare(name: str, files: Sequence[tuple[Path, str]], entries: Sequence[Entry]) -> list[Kernel]:
    add_installed_layouts()
    return declared_by(entries, partial(_declare, name, files))


def _declare(name: str, files: Sequence[tuple[Path, str]], entries: Sequence[Entry]) -> list[Kernel]:
    inherited, host = _inherited(entries)
    entries = [*inherited, *entries]
    return Declaration(
        name, named_op(name, entries), entries, load_source(files, include_folders(entries)), host
    ).kernels()


def include_folders(entries: Sequence[Entry]) -> list[Path]:
    folders = []
    for entry in (entry for entry in entries if entry.key == "include"):
        for item in [entry.text] if entry.whole else split_items(entry.text, ","):
            folders.append(entry.folder / item.strip('"'))
            if not os.path.isdir(folders[-1]):
                raise CannotCheck(f"{entry.origin}: include: {folders[-1]} is no folder")
    return [*folders, *map(Path, parse_options(options_in(entries)).include_folders)]


def named_op(name: str, entries: Sequence[Entry]) -> Op:
    entry = next((entry for entry in reversed(entries) if entry.key == "op"), None)
    if entry is None:
        lack = "names no op" if any(entry.origin.startswith(f"{name}:") for entry in entries) else "has no header"
        raise CannotCheck(
            f"{name} {lack}. `pitchspec init {name} --op NAME` writes one, or pass --op and the other lines as flags"
        )
    if entry.text.lower() == "none":
        shapes = next((entry for entry in reversed(entries) if entry.key == "operand_shapes"), None)
        with (shapes or entry).blamed():
            return no_op(split_items(re.sub(r"\s*<\s*", "<", shapes.text)) if shapes else [])
    if stray := next((entry for entry in entries if entry.key == "operand_shapes"), None):
        raise CannotCheck(f"{stray.origin}: operand_shapes goes with `op: none`, since an op has its own")
    with entry.blamed():
        return entry.given if isinstance(entry.given, Op) else find_op(entry.text, entry.folder)


def _inherited(entries: Sequence[Entry]) -> tuple[list[Entry], HostRules | None]:
    """Gives the entries that `like` brings. Its precondition holds beside the header's own, so it gets another key."""
    like = next((entry for entry in reversed(entries) if entry.key == "like"), None)
    if like is None or like.text.lower() == "none":
        return [], None
    name, files = like.text.lower(), built_in_kernels()
    host: HostRules | None
    if name in UPSTREAM:
        lines, host = UPSTREAM[name]
        found = [Entry(key, text, like.origin) for key, text in lines.items()]
        if like.origin == "--like":  # A header is its author's word on what the kernel takes.
            found += [Entry(key, text, like.origin) for key, text in declared_by_host(name).items()]
    elif name in files:
        own = read_header(files[name], read_text(files[name]))
        found, host = _inherited(own)
        found += [entry for entry in own if entry.key in _INHERITED]
    else:
        raise CannotCheck(f"{like.origin}: like: {unknown('kernel', like.text, [*UPSTREAM, *files])}")
    return [entry._replace(key="like_precondition") if entry.key == "precondition" else entry for entry in found], host
