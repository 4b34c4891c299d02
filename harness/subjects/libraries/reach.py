"""Remembers which kernels each variant can launch, so that an audit of a few need not ask the host about all again.

That depends on the host, on the mapping, on how we explore, and on the environment. It does not depend on the kernels'
text, which users edit between runs.
"""

import json
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.system.cache import digest_of, keep, recall
from pitchspec.harness.model.host import Route

from . import python_files
from .process import Installed, stand_in_for

_SECTION = "reach"
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")


class Reach(NamedTuple):
    kernels: list[str]
    created: list[str]
    """The kernels that the host had made by then."""
    files: dict[str, str]
    """The digest of each file behind the `kernels`."""


@cache
def host_key(installed: Installed) -> str:
    """Differs whenever the host, or the way in which it is called and judged, may."""
    name, installation, gpu, _ = installed
    ours = (Path(__file__).parents[3] / folder for folder in ("reference", "device", "harness"))
    files = {*python_files(name), *(file for folder in ours for file in folder.rglob("*.*") if file.suffix != ".pyc")}
    environment = sorted(item for item in os.environ.items() if item[0] not in _OF_THE_SHELL)
    host = installation.fingerprint or environment, installation.version, installation.kernels
    return ascii((name, host, stand_in_for(name, gpu), sorted({*map(digest_of, files)})))


def keep_reach(installed: Installed, variant: str, reachable: Route, created: Collection[str]) -> None:
    files = {file: digest_of(file) for chosen in reachable.values() for file in chosen.files}
    keep(_SECTION, f"{host_key(installed)} {variant}", json.dumps([sorted(reachable), sorted(created), files]).encode())


def recall_reach(installed: Installed, variant: str) -> Reach | None:
    stored = recall(_SECTION, f"{host_key(installed)} {variant}")
    return None if stored is None else Reach(*json.loads(stored))
