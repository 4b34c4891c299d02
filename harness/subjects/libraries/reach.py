"""Remembers which kernels each variant can launch, so that `--kernel` need not ask the host about all of them again.

That depends on the host, on the mapping, on how we explore, and on the environment. It does not depend on the kernels'
text, which users edit between runs.
"""

import json
import os
from collections.abc import Collection
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pitchspec.device.system.cache import keep, recall

from . import entry_point
from .process import Installed, stand_in_for

_SECTION = "reach"
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")


def _python_files(package: str) -> list[Path]:
    """Lists the files of a package, or those beside a single module, which it may import."""
    if (spec := find_spec(package)) is None:
        return []
    if spec.submodule_search_locations:
        return [file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py")]
    return list(Path(spec.origin).parent.glob("*.py")) if spec.origin else []


@cache
def _key(installed: Installed) -> str:
    files = {
        *_python_files(entry_point(installed.library).module.partition(".")[0]),
        *_python_files("pitchspec.harness"),
    }
    states = [(file.resolve(), file.stat().st_mtime_ns) for file in sorted(files) if file.is_file()]
    return ascii(
        (
            installed.library,
            installed.installation.version,
            stand_in_for(installed.library, installed.gpu),
            states,
            sorted(item for item in os.environ.items() if item[0] not in _OF_THE_SHELL),
        )
    )


def keep_reach(installed: Installed, variant: str, reachable: Collection[str], created: Collection[str]) -> None:
    keep(_SECTION, f"{_key(installed)} {variant}", json.dumps([sorted(reachable), sorted(created)]).encode())


def recall_reach(installed: Installed, variant: str) -> tuple[list[str], list[str]] | None:
    """The kernels that it can launch, and those that the host had made by then."""
    stored = recall(_SECTION, f"{_key(installed)} {variant}")
    return None if stored is None else tuple(json.loads(stored))
