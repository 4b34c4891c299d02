"""Remembers which kernels each variant can launch, so that an audit of a few need not ask the host about all again.

That depends on the host, on the mapping, on how we explore, on the environment, and on what the host learns of the
programs that it builds. It does not depend on the bodies of the kernels that it starts with, which users edit.
"""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pitchspec.device.errors import CannotCheck
from pitchspec.device.system.cache import digest_of, keep, recall

from . import python_files
from .process import Installed, process_of, stand_in_for

_SECTION = "reach"
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")


class Reach(NamedTuple):
    kernels: list[str]
    created: list[str]
    """The kernels that the host had made by then."""
    files: dict[str, str]
    """The digest of each file that the variant depends on."""
    built_later: dict[str, str]


@cache
def host_key(installed: Installed) -> str:
    """Differs whenever the host, or the way in which it is called and judged, may."""
    name, installation, gpu, _ = installed
    ours = (Path(__file__).parents[3] / folder for folder in ("reference", "device", "harness"))
    files = {*python_files(name), *(file for folder in ours for file in folder.rglob("*.*") if file.suffix != ".pyc")}
    environment = sorted(item for item in os.environ.items() if item[0] not in _OF_THE_SHELL)
    host = installation.fingerprint or environment, installation.version, installation.kernels
    return ascii((name, host, stand_in_for(name, gpu), sorted({*map(digest_of, files)})))


def _key(installed: Installed, variant: str) -> str:
    start = process_of(installed).start_digest() if installed.installation.kernels else ""
    return f"{host_key(installed)} {start} {variant}"


def keep_reach(installed: Installed, variant: str, kernels: Collection[str], files: Collection[str]) -> None:
    process = process_of(installed)
    digests = [{file: digest_of(file) for file in each} for each in (files, process.built_later)]
    keep(_SECTION, _key(installed, variant), json.dumps([sorted(kernels), sorted(process.created), *digests]).encode())


def recall_reach(installed: Installed, variant: str) -> Reach | None:
    with suppress(CannotCheck):  # The host does not start, which the variant will say.
        if stored := recall(_SECTION, _key(installed, variant)):
            reach = Reach(*json.loads(stored))
            return reach if all(digest_of(file) == digest for file, digest in reach.built_later.items()) else None
    return None
