"""The PoCL of `pitchspec setup`, shown only the built-in functions that a program may call.

PoCL reads its library of them before its first build, which takes ten times as long as a build, and half of each build
goes to their declarations. It finds both beside the path by which it was loaded. So it is loaded through links in a
private folder, which has shorter files. The program that it makes is the same, and one that fails gets the whole files.
"""

import os
import re
from pathlib import Path

from pitchspec.device.source.tokens import names_in

from . import common_built_ins, own_runtime

_HEADER = "include/opencl-c.h"
_DECLARATION = re.compile(r"\w[\w ]* __ovld (?:\w+ )*(\w+)\(.*\);\s*")
_LEAST_PASTED = 3
"""The length of the shortest word from which a macro is taken to make the name of a built-in function."""


def can_mirror() -> bool:
    """An installation of an earlier release has no short library, and another PoCL may keep its header elsewhere."""
    return common_built_ins.copies().is_dir() and (own_runtime.pocl_data() / _HEADER).is_file()


class Mirror:
    def __init__(self, folder: Path) -> None:
        icd_file = own_runtime.icd_file()
        assert icd_file
        driver, self._data = Path(icd_file.read_text().strip()), folder / "share/pocl"
        _link_files(driver.parent, folder / "lib")
        _link_files(own_runtime.pocl_data() / "include", self._data / "include")
        _link_files(own_runtime.pocl_data(), self._data)
        _link_files(common_built_ins.copies(), self._data)
        self.icd_file = folder / icd_file.name
        self.icd_file.write_text(str(folder / "lib" / driver.name))
        lines = (self._data / _HEADER).read_text().splitlines(keepends=True)
        self._lines = [(found[1] if (found := _DECLARATION.fullmatch(line)) else "", line) for line in lines]
        """Each line of the header, with the name of the function if it is one whole declaration."""
        self._declared = {name for name, _ in self._lines}
        (self._data / _HEADER).unlink()
        self.has_whole_library = False
        os.environ["POCL_LLVM_GLOBAL_CONTEXT"] = "0"  # Each context then reads the library for itself.

    def declare(self, source: str | None) -> None:
        """Leaves in the header the functions that a source may name, or with None all."""
        kept = self._declared
        if source is not None:
            words = {"", *names_in(source)}
            starts = tuple(word for word in words if len(word) >= _LEAST_PASTED) if "##" in source else ()
            kept = {name for name in kept if name in words or name.startswith(starts)}
        (self._data / _HEADER).write_text("".join([line for name, line in self._lines if name in kept]))

    def use_whole_library(self) -> None:
        """It serves the contexts that are made from now on."""
        _link_files(own_runtime.pocl_data(), self._data)
        self.has_whole_library = True


def _link_files(source: Path, target: Path) -> None:
    """A link takes the place of an earlier link, but not of a folder."""
    target.mkdir(parents=True, exist_ok=True)
    for file in source.iterdir():
        if (link := target / file.name).is_symlink():
            link.unlink()
        if not link.exists():
            link.symlink_to(file)
