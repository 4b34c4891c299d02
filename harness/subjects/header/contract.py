"""The contract of a subject that is called with arrays, and so has no source to read."""

from collections.abc import Collection, Sequence
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import DATA_KINDS
from pitchspec.harness.model.expression import parse
from pitchspec.harness.model.op import Operand

from .buffers import read_in_place, storage_conditions, unpadded_sides
from .entries import Entries
from .macros import Macros
from .variants import Variant

CALLED_KEYS = (
    *("op", "op_parameters", "dtypes", "layouts", "tensor_views", "precondition", "features", "data"),
    *("rounding", "float_rounding", "accumulator", "tolerance", "nan_policy", "operation_order"),
)
"""The header keys that mean something without a source."""


def contract_fields(
    entries: Entries,
    variant: Variant,
    named_macros: Collection[str],
    inputs: Sequence[Operand],
    dense: Collection[str] = (),
) -> dict[str, Any]:
    """Gives a contract's fields for these `inputs` and the settings behind `named_macros`. The `dense` take no view."""
    op, formats = entries.op, variant.formats
    if blocked := [operand for operand, form in formats.items() if not form.layout.plain]:
        raise CannotCheck(f"{variant.name}: an array cannot be in the layout of {blocked[0]}, which is not plain")
    macros, none = Macros({}, op.own_names), frozenset[str]()
    stated = entries.expressions("precondition", 1, macros)
    narrow = entries.narrowed([*named_macros, *macros.origins, *(operand.flag for operand in inputs)], formats)
    absent = [parse(f"{o.flag} == 0") for o in op.operands if o.role == "input" and o not in inputs]
    views = (entries.views(formats) or dict.fromkeys(formats, none)) | dict.fromkeys(dense, none)
    in_place = entries.read("in_place", lambda text: read_in_place(text, op, formats)) or {}
    conditions = [part for whole in stated for part in whole.conjuncts()]
    return {
        "name": variant.name,
        "op": narrow.op,
        "pinned": narrow.pinned,
        "formats": formats,
        "conditions": (*conditions, *narrow.conditions, *absent, *storage_conditions(op, formats, in_place, {})),
        "origins": macros.origins,
        "features": frozenset(entries.words("features", sorted(op.features))),
        "data": tuple(entries.words("data", DATA_KINDS) or DATA_KINDS),
        "views": views,
        "in_place": in_place,
        "unpadded": unpadded_sides(op, views),
        **entries.rules(formats, {}),
    }
