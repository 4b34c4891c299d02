"""A compiled program, and the tables by which its numbers are understood."""

from typing import NamedTuple

from pitchspec.device.causes import Cause
from pitchspec.device.coverage import CoverageMap
from pitchspec.device.launch import Parameter
from pitchspec.reference.elements import Array

from .abi import Space


class Site(NamedTuple):
    """A place in the source where something is checked or made. Site 0 stands for none."""

    file: str
    line: int
    name: str = ""
    """The name of the variable that is declared here."""
    cause: Cause | None = None
    """Why a value from here is undefined."""


class Variable(NamedTuple):
    """An object that the source declares. The first has the number 1, since 0 is what a null pointer points to."""

    site: int
    space: Space


class Counters(NamedTuple):
    """A kernel's share of its program's counters and records of gaps, by their indices."""

    map: CoverageMap
    counts: Array
    gaps: Array


class Kernel(NamedTuple):
    symbol: str
    parameters: list[Parameter]
    sizes: list[int | None]
    """The bytes of each parameter that is a scalar or a vector."""
    sites: list[int]
    """Where each parameter is declared."""
    structures: dict[int, int]
    """The number of the variable that holds each parameter that is a structure, by the parameter's index."""
    required_size: tuple[int, ...] | None
    required_lanes: int | None
    counters: Counters


class Binary(NamedTuple):
    library: bytes
    """A shared library of each kernel, and of `pitchspec_variables`: each variable's size and its value's address."""
    kernels: dict[str, Kernel]
    sites: list[Site]
    variables: list[Variable]
