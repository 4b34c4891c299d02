"""From a file and flags to kernels."""

from collections.abc import Sequence
from pathlib import Path

from pitchspec.device import KERNEL_FOLDER
from pitchspec.device.errors import CannotCheck
from pitchspec.device.source import load_source, read_text
from pitchspec.reference.errors import unknown

from ..ops import find_op
from ..ops.op import Op
from .header import Entry, read_header, split_items
from .host_rules import UPSTREAM
from .kernel import HostRules, Kernel
from .variants import Declaration

_INHERITED = ("op", "layouts", "dtypes", "global_size", "local_size", "precondition", "defines", "sub_group_size")


def built_in_kernels() -> dict[str, Path]:
    return {path.stem: path for path in sorted(KERNEL_FOLDER.glob("*.cl"))}


def load_kernels(path: Path, flags: Sequence[Entry] = (), name: str | None = None) -> list[Kernel]:
    """Every variant that the file's header lists. Flags count as later lines of the header."""
    text = read_text(path)
    return declare(name or str(path), [(path, text)], [*read_header(path, text), *flags])


def declare(name: str, files: Sequence[tuple[Path, str]], entries: Sequence[Entry]) -> list[Kernel]:
    inherited, host = _inherited(entries)
    entries = [*inherited, *entries]
    folders = []
    for entry in (entry for entry in entries if entry.key == "include"):
        for item in [entry.text] if entry.whole else split_items(entry.text, ","):
            folders.append(entry.folder / item.strip('"'))
            if not folders[-1].is_dir():
                raise CannotCheck(f"{entry.origin}: include: {folders[-1]} is no folder")
    return Declaration(name, named_op(name, entries), entries, load_source(files, folders), host).variants()


def named_op(name: str, entries: Sequence[Entry]) -> Op:
    entry = next((entry for entry in reversed(entries) if entry.key == "op"), None)
    if entry is None:
        raise CannotCheck(f"{name} has no header; add a comment such as `// op: convolution`, or pass --op")
    with entry.blamed():
        return find_op(entry.text, entry.folder)


def _inherited(entries: Sequence[Entry]) -> tuple[list[Entry], HostRules | None]:
    """What `like` brings. Its precondition holds beside the header's own, so it gets another key."""
    like = next((entry for entry in reversed(entries) if entry.key == "like"), None)
    if like is None or like.text.lower() == "none":
        return [], None
    name, files = like.text.lower(), built_in_kernels()
    host: HostRules | None
    if name in UPSTREAM:
        lines, host = UPSTREAM[name]
        found = [Entry(key, text, like.origin) for key, text in lines.items()]
    elif name in files:
        own = read_header(files[name], read_text(files[name]))
        found, host = _inherited(own)
        found += [entry for entry in own if entry.key in _INHERITED]
    else:
        raise CannotCheck(f"{like.origin}: like: {unknown('kernel', like.text, [*UPSTREAM, *files])}")
    return [entry._replace(key="like_precondition") if entry.key == "precondition" else entry for entry in found], host
