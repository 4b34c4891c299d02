"""Rewrites a whole module: each variable becomes a numbered object, and each kernel gets an entry."""

import re
from collections.abc import Callable, Collection
from functools import partial

from pitchspec.device.causes import Cause
from pitchspec.device.coverage import Place
from pitchspec.device.launch import Parameter
from pitchspec.device.source.clang import TRIPLE

from . import abi
from .abi import Space
from .binary import Binary, Counters, Kernel, Variable
from .built_ins.groups import MEETS
from .counters import count, counters_of
from .function import Context, rewrite
from .ir import NAME, Function, Module, renamed, size_of, value
from .writer import Writer, long

_SPACES = {1: Space.global_memory, 3: Space.local_memory}
"""The address spaces, by SPIR's numbers. Other variables outside functions are constant."""
_SHADOWS = {"param": "[100 x i64]", "param_origin": "[200 x i32]", "retval": "[100 x i64]", "retval_origin": "i32"}
"""Declared ahead of MemorySanitizer, which would make them thread-local; few such can be loaded at run time."""


def instrumented(
    module: Module, exact_division: bool, jump_lines: Collection[Place], watches_comparisons: bool = True
) -> tuple[str, Binary]:
    """Gives the new assembly, and all of its binary but the library."""
    out = Writer(exact_division)
    out.comparisons = 0 if watches_comparisons else abi.MAX_COMPARISONS
    types = {f"@{variable.name}": variable.value.type for variable in module.globals}
    context = Context({function.name for function in module.functions}, types, any(map(MEETS.match, module.mentioned)))
    pointers = {}
    for variable in module.globals:
        if not variable.name.startswith("llvm."):
            # Clang calls a kernel's variable `kernel.name`, and numbers any second of that name.
            site = out.site(re.sub(r"\.\d+$", "", variable.name).rpartition(".")[2], Cause.uninitialised)
            space = _SPACES.get(variable.address_space, Space.constant_memory)
            initial = None if space == Space.local_memory else variable.value
            pointers[variable.name] = context.declare(Variable(site, space), variable.value.type, initial).name
    kernels: dict[str, Kernel] = {}
    structures = {function.name: rewrite(out, function, context) for function in module.functions}
    for function in module.functions:
        if function.is_kernel:
            counters = partial(counters_of, function.name, context.counters, jump_lines)
            symbol = f"pitchspec_kernel_{len(kernels)}"
            kernels[function.name] = _entry(out, function, symbol, structures[function.name], counters)

    def numbered(text: str) -> str:
        return re.sub(rf'c"[^"]*"|@({NAME})', lambda found: pointers.get(found[1], found[0]), text)

    shadows = [f"@__msan_{name}_tls" for name in _SHADOWS]
    lines = [
        f'target triple = "{TRIPLE}"',
        *module.types,
        numbered("\n".join([*_variables(context), *out.lines])),
        *out.declarations.values(),
        *(f"{name} = external global {kind}" for name, kind in zip(shadows, _SHADOWS.values(), strict=True)),
        f"@llvm.compiler.used = appending global [4 x ptr] [{', '.join(f'ptr {name}' for name in shadows)}]",
        # A table in place of a switch would lie where there is no shadow.
        'attributes #0 = { nounwind sanitize_memory null_pointer_is_valid "no-jump-tables"="true" "no-builtins" }',
        "!0 = !{}",
    ]
    return "\n".join(lines), Binary(b"", kernels, out.sites, [variable for variable, _, _ in context.variables])


def _variables(context: Context) -> list[str]:
    """LLVM works out their sizes."""
    lines, words = [], ["i64 0", "i64 0"]
    for number, (_, kind, initial) in enumerate(context.variables):
        lines += [f"@-initial{number} = private constant {initial}"] if initial else []
        words.append(f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)")
        words.append(f"i64 ptrtoint (ptr @-initial{number} to i64)" if initial else "i64 0")
    return [*lines, f"@pitchspec_variables = constant [{len(words)} x i64] [{', '.join(words)}]"]


def _entry(
    out: Writer, function: Function, symbol: str, structures: dict[int, int], counters: Callable[[int], Counters]
) -> Kernel:
    """Writes a kernel's entry, which takes each argument from a place of its own in a block."""
    kinds = [value(parameter).type for parameter in function.parameters]
    out.lines.append(f"define void @{symbol}(ptr %block) #0 {{")
    entered = count(out, long(0), 1)
    places = [out.let("ptr", f"getelementptr i8, ptr %block, i64 {n * abi.VALUE_BYTES}") for n in range(len(kinds))]
    arguments = [str(out.load_real(kind, place)) for kind, place in zip(kinds, places, strict=True)]
    out.lines += [f"call void {renamed(function.name)}({', '.join(arguments)})", "ret void", "}"]
    facts, out.place = function.metadata, function.place
    described = zip(facts["kernel_arg_name"], facts["kernel_arg_type"], facts["kernel_arg_addr_space"], strict=True)
    return Kernel(
        symbol,
        [Parameter(name, kind, space == "3") for name, kind, space in described],
        [None if kind == "ptr" else size_of(kind, padded=True) for kind in kinds],
        [out.site(name, Cause.uninitialised) for name in facts["kernel_arg_name"]],
        structures,
        tuple(map(int, facts.get("reqd_work_group_size", ()))) or None,
        next(map(int, facts.get("intel_reqd_sub_group_size", ())), None),
        counters(entered),
    )
