"""What a list of compiler options says."""

from collections.abc import Sequence
from typing import NamedTuple

_FAST = {"-cl-fast-relaxed-math", "-ffast-math"}


class Options(NamedTuple):
    defines: dict[str, str]
    include_folders: list[str]
    flags: tuple[str, ...]
    """The other words, in order."""

    @property
    def flushes(self) -> bool:
        """Whether subnormal numbers may be taken as zero."""
        return self.relaxed or "-cl-denorms-are-zero" in self.flags

    @property
    def relaxed(self) -> bool:
        """Whether built-in functions may be less accurate."""
        return not {*_FAST, "-cl-unsafe-math-optimizations"}.isdisjoint(self.flags)

    @property
    def finite_only(self) -> bool:
        return not {*_FAST, "-cl-finite-math-only"}.isdisjoint(self.flags)

    @property
    def version(self) -> str:
        """The version of OpenCL C."""
        return max((flag[10:] for flag in self.flags if flag.startswith("-cl-std=CL")), default="1.2")

    @property
    def non_uniform(self) -> bool:
        """Whether the local size need not divide the global size."""
        return not self.version.startswith("1.") and "-cl-uniform-work-group-size" not in self.flags


def parse_options(words: Sequence[str]) -> Options:
    defines, folders, flags = {}, [], []
    remaining = iter(words)
    for word in remaining:
        if word[:2] not in ("-D", "-U", "-I"):
            flags.append(word)
            continue
        value = word[2:] or next(remaining, "")
        name, equals, body = value.partition("=")
        if word[:2] == "-D":
            defines[name] = body if equals else "1"
        elif word[:2] == "-U":
            defines.pop(name, None)
        else:
            folders.append(value)
    return Options(defines, folders, tuple(flags))
