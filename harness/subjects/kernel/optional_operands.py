"""Which optional operands a kernel has, if it neither asks nor lists its arguments: as many as it has room for."""

from collections.abc import Collection, Iterator, Mapping

from pitchspec.device.build.program import spell
from pitchspec.device.build.template import Template
from pitchspec.device.source.code import Declaration
from pitchspec.device.source.preprocessor import preprocess
from pitchspec.harness.model.contract import Format
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.op import Op


def by_parameter_count(
    op: Op,
    formats: Mapping[str, Format],
    template: Template,
    defines: Mapping[str, str],
    entry: str | None,
    read: Collection[str],
) -> Iterator[Expression]:
    """Takes the first optional operands beyond the simplest case's. The built kernel refuses a count that fits none."""
    defaults = {key: setting.default for key, setting in op.settings.items()} | {n: str(f) for n, f in formats.items()}
    there = op.shapes(defaults, {name: form.layout for name, form in formats.items()})
    flags = {operand.flag: int(operand.name in there) for operand in op.operands if operand.implied}
    undecided = [flag for flag, present in flags.items() if not present and flag not in read]
    given = {name: spell(value) for name, value in {**op.default_constants, **flags, **defines}.items()}
    code = preprocess(template.source, given, template.prelude).code
    kernels = [found[0] for name, found in code.functions.items() if found[0].is_kernel and entry in (None, name)]
    if len(kernels) == 1 and 0 <= (spare := _buffers(kernels[0]) - len(there)) <= len(undecided):
        yield from (parse(f"{flag} == {int(place < spare)}") for place, flag in enumerate(undecided))


def _buffers(function: Declaration) -> int:
    return sum(token == "*" or token.startswith("image2d") for token in function.head)
