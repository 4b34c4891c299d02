"""A source, with the helper macros that go before it."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pitchspec.device.source.files import Source
from pitchspec.device.source.preprocessor import Expansion, all_branches
from pitchspec.device.source.tokens import directives

_MAX_LOOP = 64
_LOOPS = "#define LOOP(n, v, s) PITCHSPEC_CAT(LOOP, n)((v), (s))\n#define LOOP0(v, s)\n" + "".join(
    f"#define LOOP{n + 1}(v, s) LOOP{n}(v, s) (s); (v)++;\n" for n in range(_MAX_LOOP)
)


@cache
def header(name: str) -> str:
    return (Path(__file__).with_name("include") / name).read_text()


@dataclass(frozen=True, eq=False)
class Template:
    source: Source
    helpers: bool = True
    """Whether `KERNEL`, `GET_DATA_INDEX` and the like are supplied."""
    index_bits: int = 32
    lanes: int | None = None
    """The width of emulated sub-groups, whatever the source asks for."""
    loose_vectors: bool = False
    """Whether a device may take a pointer to a vector that is aligned only as one to its elements, as a GPU does."""
    extensions: tuple[str, ...] | None = None
    """Those whose macros are defined, in place of the device's."""

    @cached_property
    def whole(self) -> Expansion:
        """All that some variant, case or device may compile."""
        return all_branches(self.source)

    @cached_property
    def prelude(self) -> str:
        """The helper macros, without those whose names the source defines for itself."""
        if not self.helpers:
            return ""
        has_loops = any(name.rstrip("0123456789") == "LOOP" for name in self.whole.code.names)
        text, taken = header("helpers.h") + _LOOPS * has_loops, {*self.whole.macros, *self.whole.code.functions}
        helpers = [text[each.start : each.end] for each in directives(text) if each.names[0] not in taken]
        wide = f"#define PITCHSPEC_WIDE(n) ({'(long)' if self.index_bits == 64 else ''}(n))"
        return "\n".join([wide, *helpers, header("layouts.h")])
