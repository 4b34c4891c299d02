"""Remembers which kernels each variant can launch, so that `--kernel` need not ask the host about all of them again.

That depends on the host and on our mapping. It does not depend on the kernels' text, which users edit between runs.
"""

import json
import os
import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path

from pitchspec.device.cache import keep, recall
from pitchspec.harness.model.subject import Route

from . import find_library
from .host import Installed

_SHELF = "reach"


@cache
def _key(installed: Installed) -> str:
    library, (version, location, _) = find_library(installed.library), installed.installation
    modules = (sys.modules[each.__module__].__file__ for each in (library.install, library.open))
    mapping = sorted({file for module in modules if module for file in Path(module).parent.glob("*.py")})
    return ascii((installed.library, version, location, [(file, file.stat().st_mtime_ns) for file in mapping]))


def keep_reach(installed: Installed, variant: str, reachable: Route, created: Collection[str]) -> None:
    folder = installed.installation.kernels
    files = {name: file and os.path.relpath(file, folder) for name, file in reachable.items()}
    keep(_SHELF, f"{_key(installed)} {variant}", json.dumps([files, sorted(created)]).encode())


def recall_reach(installed: Installed, variant: str) -> tuple[Route, list[str]] | None:
    """What it can launch, and what the host had made by then."""
    if (stored := recall(_SHELF, f"{_key(installed)} {variant}")) is None:
        return None
    (files, created), folder = json.loads(stored), installed.installation.kernels or Path()
    return {name: file and str(folder / file) for name, file in files.items()}, created
