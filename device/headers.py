"""The headers that go before a user's source."""

import re
from functools import cache
from importlib.resources import files

DEFINITION = re.compile(r"^#define (\w+)(?:\\\n|.)*\n", re.MULTILINE)


@cache
def header(name: str) -> str:
    return (files("pitchspec.device") / "include" / name).read_text()


def supplied_by(text: str) -> frozenset[str]:
    """The names of OpenCL's own that a header defines as macros."""
    return frozenset(name for name in DEFINITION.findall(text) if name.islower())
