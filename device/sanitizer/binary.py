"""A compiled program, and the tables by which its numbers are understood."""

from typing import NamedTuple

from pitchspec.device.causes import Cause
from pitchspec.device.launch import Parameter

from .abi import Space


class Site(NamedTuple):
    """A place in the source where something is checked or made. Site 0 stands for none."""

    file: str
    line: int
    name: str = ""
    """Of the variable that is declared here."""
    cause: Cause | None = None
    """Why a value from here is undefined."""


class Variable(NamedTuple):
    """An object that the source declares. The first has the number 1, since 0 is what a null pointer points to."""

    site: int
    space: Space


class Kernel(NamedTuple):
    symbol: str
    parameters: list[Parameter]
    sizes: list[int | None]
    """The bytes of each parameter that is a scalar or a vector."""
    sites: list[int]
    """Where each parameter is declared."""
    structures: dict[int, int]
    """By the index of each parameter that is a structure: the number of the variable that holds it."""
    required_size: tuple[int, ...] | None
    required_lanes: int | None


class Binary(NamedTuple):
    library: bytes
    """It exports each kernel, and `pitchspec_variables`: the size of each variable and the address of its value."""
    kernels: dict[str, Kernel]
    sites: list[Site]
    variables: list[Variable]
