"""Remembers which kernels each variant can launch, so that `--kernel` need not ask the host about all of them again.

That depends on the host, on the mapping, on how we explore, and on the environment. It does not depend on the kernels'
text, which users edit between runs.
"""

import json
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path

from pitchspec.device.system.cache import keep, recall

from . import python_files
from .process import Installed, stand_in_for

_SECTION = "reach"
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")


@cache
def _key(installed: Installed) -> str:
    files = {*python_files(installed.library), *Path(__file__).parents[2].rglob("*.py")}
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
