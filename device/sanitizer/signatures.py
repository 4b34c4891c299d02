"""What a host can ask about a program's kernels."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pitchspec.device.errors import BuildError

from .ir import Function, Module, demangled, shape, value

GLOBAL, CONSTANT, LOCAL = 1, 2, 3
"""SPIR's numbers for the address spaces. Private memory has 0."""


class Declared(NamedTuple):
    """A kernel's parameter."""

    name: str
    type: str
    base_type: str
    """The type without the source's own names."""
    space: int
    access: str
    qualifiers: str
    size: int


class Signature(NamedTuple):
    parameters: list[Declared]
    local_bytes: int
    private_bytes: int
    required_size: tuple[int, ...]
    attributes: str
    required_lanes: int | None
    uses_sub_groups: bool
    has_variables: bool
    """Whether it uses variables in global memory, which outlast a launch."""


def signatures_of(module: Module) -> dict[str, Signature]:
    """Raises `BuildError` if a function is called that has no definition."""
    defined = {function.name for function in module.functions} | {variable.name for variable in module.globals}
    for name in sorted(module.mentioned - defined - {"printf"}):
        if not name.startswith(("_Z", "__", "llvm.")):
            raise BuildError(f"error: the function {name} is not defined")
    return {each.name: _signature(each, module.reached_from(each.name)) for each in module.functions if each.is_kernel}


def _signature(kernel: Function, module: Module) -> Signature:
    facts, built_ins = kernel.metadata, module.mentioned - {function.name for function in module.functions}
    kinds = [
        found[1] if (found := re.search(r"byval\((.*)\)", each)) else value(each).type for each in kernel.parameters
    ]
    columns = (
        facts[f"kernel_arg_{key}"] for key in ("name", "type", "base_type", "addr_space", "access_qual", "type_qual")
    )
    parameters = [
        Declared(name, spelt, base, int(space), access, qualifiers, module.layout(kind)[0])
        for name, spelt, base, space, access, qualifiers, kind in zip(*columns, kinds, strict=True)
    ]
    own = [kind for function in module.functions for kind in function.variable_types]
    return Signature(
        parameters,
        sum(module.layout(each.value.type)[0] for each in module.globals if each.address_space == LOCAL),
        sum(module.layout(kind)[0] for kind in own if kind[0] == "["),
        tuple(map(int, facts.get("reqd_work_group_size", ()))),
        " ".join(_attributes(facts)),
        next(map(int, facts.get("intel_reqd_sub_group_size", ())), None),
        any("sub_group" in demangled(name).name for name in built_ins),
        any(each.address_space == GLOBAL for each in module.globals),
    )


def _attributes(facts: dict[str, list[str]]) -> Iterator[str]:
    for name in ("reqd_work_group_size", "work_group_size_hint", "intel_reqd_sub_group_size"):
        if name in facts:
            yield f"{name}({','.join(facts[name])})"
    if hint := facts.get("vec_type_hint"):
        count, scalar = shape(value(hint[0]).type)
        integer = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}.get(scalar)
        name = "u" * (hint[1] == "i32 0") + integer if integer else scalar
        yield f"vec_type_hint({name}{count if count > 1 else ''})"
