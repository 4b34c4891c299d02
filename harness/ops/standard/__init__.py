"""The standard ops, declared through `@op`. The reference has their formulas; here are their shapes and hard data."""

from pitchspec.harness.model.op import Op

from . import (
    elementwise,
    indexing,
    movement,
    normalisation,
    products,
    quantised,
    reductions,
    resize,
    transformers,
    windows,
)

FAMILIES = {
    family: [op for module in modules for op in module.OPS]
    for family, modules in {
        "element-wise": [elementwise],
        "reductions": [reductions],
        "normalisation": [normalisation],
        "products and windows": [products, windows, resize],
        "movement": [movement, indexing],
        "quantised": [quantised],
        "transformers": [transformers],
    }.items()
}
STANDARD = {op.name: op for ops in FAMILIES.values() for op in ops}
_BY_LETTERS = {name.replace("_", ""): op for name, op in STANDARD.items()}


def standard_op(name: str) -> Op | None:
    """Finds an op by ONNX's spelling or its snake_case, whatever the letter case."""
    return _BY_LETTERS.get(name.lower().replace("_", ""))
