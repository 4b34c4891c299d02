"""Each file here is one convention, of the file's name, and holds it as `CONVENTION`."""

import pkgutil
from functools import cache
from importlib import import_module

from pitchspec.harness.model.convention import Convention


@cache
def conventions() -> dict[str, Convention]:
    return {
        found.name: import_module(f"{__name__}.{found.name}").CONVENTION for found in pkgutil.iter_modules(__path__)
    }
