"""Guesses a kernel's grid from what it does with its work-items' numbers."""

import re
from collections.abc import Mapping

from pitchspec.device.source.code import Code

from .numbers import USUAL_GROUP, Numbers
from .signature import Signature

_ROUNDED_TO = 8


def grid_of(
    signature: Signature, code: Code, numbers: Numbers, arguments: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Gives the global size, and the local size if the kernel depends on it."""
    asked = re.findall(r"get_(?:global|group|local)_id \( ([012])", signature.body)
    rank = int(max(asked, default="0")) + 1
    has_groups = code.uses_barriers or not code.built_ins.isdisjoint(("get_local_id", "get_group_id"))
    local = signature.group or ((USUAL_GROUP, 1, 1)[:rank] if has_groups else ())
    by_groups = [f"get_group_id ( {axis}" in signature.body for axis in range(rank)]
    grid = []
    for axis, default in enumerate(_default_extents(numbers, rank, by_groups[0], signature.width)):
        limit = _limit(signature.body, axis, arguments)
        default = _by_variable(signature.body, axis, numbers) or default if rank == 3 else default
        group = local[axis] if local else 1
        if by_groups[axis] and f"get_global_id ( {axis}" not in signature.body:
            grid.append(f"{limit or default} * {group}" if group > 1 else limit or default)
        else:  # A kernel that tests its number against a limit is launched with some work-items to spare.
            multiple = group if local else _ROUNDED_TO if limit else 1
            grid.append(f"align({limit or default}, {multiple})" if multiple > 1 else limit or default)
    return [*grid, *map(str, local[rank:])], [*map(str, local)]


def _limit(body: str, axis: int, arguments: Mapping[str, str]) -> str | None:
    """Finds the argument that a work-item's number on this axis is compared with."""
    call = rf"get_(?:global|group)_id \( {axis} \)"
    number = "|".join([call, *re.findall(rf"(\w+) = (?:\( \w+ \) )?{call} [;,]", body)])
    limits = (arguments.get(name, "?") for name in re.findall(rf"\b(?:{number}) (?:>=|<=?|>) (\w+)", body))
    return next((limit for limit in limits if limit != "?"), None)


def _by_variable(body: str, axis: int, numbers: Numbers) -> str | None:
    """Kernels for images name the number of a work-item after what it counts: slices, columns or rows."""
    named = re.search(rf"(\w+) = get_global_id \( {axis} \) [;,]", body.lower()) if numbers.has_images else None
    words, sizes = set(named[1].split("_") if named else ()), {a: numbers.size(numbers.output, a) for a in "bfyx"}
    meanings = {
        f"ceil_div({sizes['f']}, 4)": {"channel", "channels", "c", "slice"},
        sizes["x"]: {"width", "w"},
        f"{sizes['b']} * {sizes['y']}": {"height", "h", "hb", "bh", "nh"},
    }
    return next((extent for extent, known in meanings.items() if words & known), None)


def _default_extents(numbers: Numbers, rank: int, has_group_for_row: bool, width: int) -> list[str]:
    """The output's axes from the innermost. The grid's last axis takes all that are left."""
    sizes = {axis: numbers.size(numbers.output, axis) for axis in reversed(numbers.axes(numbers.output))}
    if numbers.has_images and rank > 1 and len(sizes) == 4:
        pixels, rows = [sizes["x"], f"ceil_div({sizes['f']}, 4)"], f"{sizes['b']} * {sizes['y']}"
        return [*pixels, rows] if rank == 3 else [" * ".join(pixels), rows]
    lengths = [*sizes.values()][has_group_for_row:] + ["1"] * (rank + has_group_for_row - len(sizes))
    last = "OUTPUT_LENGTH" if rank == 1 and not has_group_for_row else " * ".join(reversed(lengths[rank - 1 :]))
    first, *others = *lengths[: rank - 1], last
    return [f"{first} / {width}" if width > 1 and not has_group_for_row else first, *others]
