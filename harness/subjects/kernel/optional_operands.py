"""Which optional operands a kernel has, when it neither asks nor lists its arguments: as many as it has room for."""

from collections.abc import Iterator, Mapping

from pitchspec.device.code import Function
from pitchspec.device.program import Template
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.op import Op


def by_parameter_count(
    op: Op, template: Template, defines: Mapping[str, str], entry: str | None
) -> Iterator[Expression]:
    """The first ones are there. A count that fits none is left for the built kernel to complain of."""
    optional = [operand.flag for operand in op.operands if operand.flag]
    code, _ = template.preprocessor().read({**op.default_constants, **defines})
    kernels = [found[0] for name, found in code.functions.items() if found[0].is_kernel and entry in (None, name)]
    if len(kernels) == 1 and 0 <= (spare := _parameters(kernels[0]) - len(op.operands) + len(optional)) <= len(
        optional
    ):
        yield from (parse(f"{flag} == {int(place < spare)}") for place, flag in enumerate(optional))


def _parameters(function: Function) -> int:
    """Only pointers and images count, so a launch's number does not."""
    return sum(token == "*" or token.startswith("image2d") for token in function.head)
