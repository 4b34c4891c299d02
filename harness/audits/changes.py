"""What has changed in a library's checkout since a git ref, and which of its kernels that can affect."""

import os
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.code import Code
from pitchspec.device.source.files import load_source, read_text
from pitchspec.device.source.preprocessor import all_branches
from pitchspec.device.source.tokens import directives
from pitchspec.harness.subjects.libraries.interface import HostFunction, Installation, Library

from .hunks import edited_functions

_PROSE = (".md", ".rst", ".adoc")
_HOST_SUFFIXES = "py pyx c cc cpp cxx h hh hpp hxx inc inl in cl cmake rs so"
_ANY_HOST = tuple(
    f":(top,glob)**/{name}" for name in ("CMakeLists.txt", "Makefile", *(f"*.{s}" for s in _HOST_SUFFIXES.split()))
)
"""The patterns of a host's files, where a library does not say which they are."""


class Changes(NamedTuple):
    sources: Mapping[str, frozenset[str]]
    """Each changed file of the kernels, with those kernels that it defines otherwise than it did."""
    affects_host: bool
    """Whether another file has changed that the host may be made of, or may read."""
    functions: tuple[HostFunction, ...] = ()
    """The host's functions that were edited, if nothing else of it was. It then does not count as affected."""

    affects_signatures: bool = False
    """Whether a kernel's file has changed outside the bodies of its functions, which the host may notice."""

    def unchecked(self, checked: Mapping[str, Collection[str]]) -> Iterator[str]:
        """Says what is missing, given the files behind each kernel that was judged."""
        for place in dict.fromkeys(function.place for function in self.functions):
            if not any(place in files for files in checked.values()):
                yield f"the function at {place} has changed, and no case ran it"
        for file, kernels in sorted(self.sources.items()):
            launched = {name for name, files in checked.items() if file in files}
            yield from (
                f"{os.path.basename(file)} has changed, and no case checked its kernel {name}"
                for name in sorted(kernels - launched)
            )
            if not launched:
                yield f"{os.path.basename(file)} has changed, and no case checked a kernel of it"


class _Version(NamedTuple):
    text: str
    code: Code


def changes_since(ref: str, installation: Installation, library: Library) -> Changes:
    folder = installation.kernels
    if folder is None:
        raise CannotCheck("--since needs a library whose kernels are files in a checkout")
    host = [f":(glob){os.path.relpath(pattern, folder)}" for pattern in installation.host_files] or _ANY_HOST
    changed = {path for path in _differing(folder, ref, ".", *host) if path.suffix.lower() not in _PROSE}
    # A file that git ignores is still read, if it lies among the kernels.
    changed |= {(folder / name).resolve() for name in _git(folder, ref, "ls-files", "-oz", "*.cl")}
    sources = changed & (sources_of_kernels := _kernel_sources(folder))
    versions = {str(path): _versions(folder, ref, path) for path in sources}
    kernels = {path: _edited_kernels(*each) if each else frozenset() for path, each in versions.items()}
    affects_signatures = not all(each and _outline(each[0]) == _outline(each[1]) for each in versions.values())
    others = sorted(
        path for path in changed if path not in sources or _host_names(folder, ref, path, host, sources_of_kernels)
    )
    known = library.host_functions(installation) if others and library.host_functions else ()
    functions: list[HostFunction] = []
    for path in others:
        own = [function for function in known if function.file.resolve() == path]
        edited = edited_functions(_diff(folder, ref, path), path.read_text(errors="replace"), own) if own else None
        if edited is None:
            return Changes(kernels, True)
        functions += edited
    return Changes(kernels, False, tuple(functions), affects_signatures)


def _diff(folder: Path, ref: str, path: Path) -> str:
    plain = "--no-color", "--no-ext-diff", "--no-textconv", "--text", "--unified=0", "--inter-hunk-context=0"
    return "".join(_git(folder, ref, "diff", *plain, "--end-of-options", ref, "--", f":(literal){path}"))


def _git(folder: Path, ref: str, *words: str) -> list[str]:
    try:
        done = subprocess.run(["git", "-C", folder, *words], capture_output=True, errors="surrogateescape")
    except OSError:
        raise CannotCheck("--since needs git; on Debian or Ubuntu: apt install git") from None
    if done.returncode:
        raise CannotCheck(f"--since {ref}: git says: {done.stderr.strip().partition(chr(10))[0]}")
    return list(filter(None, done.stdout.split("\0")))


def _differing(folder: Path, ref: str, *patterns: str) -> set[Path]:
    """The files that were edited, added or deleted since the ref, and those that are untracked."""
    top = Path(_git(folder, ref, "rev-parse", "--show-toplevel")[0].removesuffix("\n"))
    diff = "diff", "--name-only", "--no-relative", "--no-renames", "-z", "--end-of-options", ref
    untracked = "ls-files", "-oz", "--full-name", "--exclude-standard"
    return {
        (top / name).resolve() for words in (diff, untracked) for name in _git(folder, ref, *words, "--", *patterns)
    }


def _kernel_sources(folder: Path) -> set[Path]:
    """The `.cl` files of the folder, and the files that they include."""
    found = set()
    for path in filter(Path.is_file, folder.rglob("*.cl")):
        found.add(path.resolve())
        with suppress(CannotCheck):
            found |= load_source([(path, read_text(path))], [folder]).paths
    return found


def _host_names(folder: Path, ref: str, path: Path, host: Sequence[str], of_kernels: Collection[Path]) -> bool:
    """Says whether a header of the kernels may be one of the host's too."""
    if path.suffix == ".cl":
        return False
    files = (
        (folder / name).resolve() for name in _git(folder, ref, "ls-files", "-coz", "--exclude-standard", "--", *host)
    )
    return any(
        file not in of_kernels and file.is_file() and os.fsencode(path.name) in file.read_bytes() for file in files
    )


def _versions(folder: Path, ref: str, path: Path) -> tuple[_Version, _Version] | None:
    """Gives a file as it was and as it is, if both can be parsed."""
    try:
        before = _git(folder, ref, "show", "--end-of-options", f"{ref}:./{os.path.relpath(path, folder.resolve())}")
        return _parsed("".join(before)), _parsed(read_text(path))
    except CannotCheck:
        return None


def _parsed(text: str) -> _Version:
    return _Version(text, all_branches(load_source([(Path("<text>", "<text>"), text)])).code)


def _edited_kernels(before: _Version, after: _Version) -> frozenset[str]:
    """Names the kernels that differ, or call something that does."""
    old, new = before.code, after.code
    return frozenset(name for name in new.kernels if _tokens(new, name) != _tokens(old, name))


def _outline(version: _Version) -> list[Sequence[str]]:
    """Gives the tokens of a file, less those in the bodies of its functions."""
    text, code = version
    declared = [[*each.head, *(() if each.is_definition else each.body)] for each in code.declarations]
    return [*declared, *(text[each.start : each.end].split() for each in directives(text))]


def _tokens(code: Code, kernel: str) -> list[str]:
    functions = code.reached_from(kernel).functions.values() if kernel in code.kernels else ()
    return [token for overloads in functions for function in overloads for token in (*function.head, *function.body)]
