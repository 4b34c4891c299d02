"""Gives a header's entries their meaning: a `Kernel` for each variant."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar

from pitchspec.device.code import Code, tokens_of
from pitchspec.device.errors import CannotCheck
from pitchspec.device.options import parse_options
from pitchspec.device.preprocessor import Preprocessor
from pitchspec.device.program import Template
from pitchspec.device.source import Source
from pitchspec.harness.model.case import DATA_KINDS, UNBOUNDED_KINDS, Value
from pitchspec.harness.model.contract import Format, InPlace, widest_accumulator
from pitchspec.harness.model.convention import Convention
from pitchspec.harness.model.dispatch import Dispatch, Mapped
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.limitations import Limitation, LimitationKind
from pitchspec.harness.model.op import Op, Operand
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.ops.parameters import Narrowed, asking_for, narrowed, pairs_in
from pitchspec.reference.elements import ROUNDINGS

from .buffers import ReadList, byte_macros, read_images, read_in_place, read_scratch, read_views, storage_conditions
from .conventions import conventions
from .header import Entry, split_items
from .host import TAKEN, Host, HostRules, Stage
from .kernel import Kernel
from .macros import Macros, over_our_macros, own_macros
from .optional_operands import by_parameter_count
from .python_host import launches_of, rules_in_file
from .stages import STAGE_KEYS, read_stages
from .variants import one_of, variants_of

_CHOICES = {
    "input_padding": ("any", "zero"),
    "input_tail": ("zero", "any"),
    "output_tail": ("zero", "untouched", "any"),
    "rounding": tuple(ROUNDINGS),
    "float_rounding": tuple(ROUNDINGS),
    "index_bits": ("32", "64"),
    "accumulator": ("f32", "f16", "f64"),
    "nan_policy": ("any", "propagate"),
    "operation_order": ("any", "as_written"),
}

T = TypeVar("T")
D = TypeVar("D")


def _number(text: str, least: float, most: float) -> float:
    with suppress(ValueError):
        if least <= float(text) <= most:
            return float(text)
    raise CannotCheck(f"{text[:40]!r} is no number from {least:g} to {most:g}")


def options_in(entries: Sequence[Entry]) -> list[str]:
    options = []
    for entry in entries:
        if entry.key == "options" and entry.text.lower() != "none":
            try:
                options += shlex.split(entry.text)
            except ValueError as error:
                raise CannotCheck(f"{entry.origin}: options: {error}") from None
    return options


class Declaration:
    """A kernel file's entries, of which later ones win."""

    def __init__(self, name: str, op: Op, entries: Sequence[Entry], source: Source, host: HostRules | None) -> None:
        self._name, self._op, self._entries, self._source, self._host = name, op, entries, source, host
        self._operands = {operand.name: operand for operand in op.operands}

    def _last(self, key: str) -> Entry | None:
        return next((entry for entry in reversed(self._entries) if entry.key == key), None)

    def _read(self, key: str, meaning: Callable[[str], T], default: D) -> T | D:
        entry = self._last(key)
        if entry is None or entry.text.lower() == "none":
            return default
        with entry.blamed():
            return meaning(entry.text)

    def _choice(self, key: str, habits: Mapping[str, str] = {}) -> str:
        return self._read(key, lambda text: one_of("value", text, _CHOICES[key]), habits.get(key, _CHOICES[key][0]))

    @cached_property
    def _convention(self) -> Convention:
        return conventions()[self._read("convention", lambda text: one_of("value", text, [*conventions()]), "plain")]

    def _words(self, key: str, known: Sequence[str], default: Sequence[str]) -> list[str]:
        return self._read(key, lambda text: [one_of("name", word, known) for word in split_items(text)], [*default])

    def kernels(self) -> list[Kernel]:
        return [self._kernel(*variant) for variant in variants_of(self._name, self._op, self._entries)]

    @cached_property
    def _launches(self) -> Callable[[Plan, Callable[[], Dispatch]], list[Dispatch] | None] | None:
        entry = self._last("host_rules")
        if entry is None or entry.text.lower() == "none":
            return None
        with entry.blamed():
            rules = entry.given if callable(entry.given) else rules_in_file(entry.text, entry.folder)
        return partial(launches_of, rules, f"{entry.origin}: host_rules")

    @cached_property
    def _code(self) -> Code:
        """All that some variant, case or device may compile."""
        return Preprocessor(self._source.text, undecided=lambda name: True).read({})[0]

    @cached_property
    def _template(self) -> Template:
        bits = int(self._choice("index_bits"))
        lanes = self._read("sub_group_size", lambda text: int(_number(text, 1, 64)), None)
        # A source that knows none of our macros may use their names for itself.
        ours = {"KERNEL", "GET_DATA_INDEX", *(f"{operand.prefix}_TYPE" for operand in self._op.operands)}
        is_mapped = self._read("arguments", bool, False) or self._launches is not None
        knows_none = is_mapped and ours.isdisjoint(self._code.names - self._code.macros.keys())
        return Template(self._source, not self._convention.has_own_macros and not knows_none, bits, lanes)

    @cached_property
    def _own_macros(self) -> dict[str, str]:
        found = own_macros(self._code, [operand.prefix for operand in self._op.operands])
        # The source's definition of a macro that it is given is a stand-in for other builds.
        return {name: body for name, body in found.items() if not (self._template.helpers and name in self._op.macros)}

    @cached_property
    def _borrowed(self) -> dict[str, str]:
        """The few of our macros that a plain source names without declaring them, each standing for itself."""
        if self._convention.has_own_macros:
            return {}
        prefixes = tuple(f"{operand.prefix}_" for operand in self._op.operands)
        free = self._code.names - self._code.macros.keys() - self._code.variables
        return {name: name for name in sorted(free) if name.startswith(prefixes) or name in self._op.macros}

    def _kernel(
        self, name: str, formats: Mapping[str, Format], defines: Mapping[str, str], identity: Mapping[str, Value]
    ) -> Kernel:
        convention, options = self._convention, (*self._convention.options, *options_in(self._entries))
        parsed = parse_options(options)
        features = frozenset(self._words("features", sorted(self._op.features), ())) | convention.features
        macros = Macros(byte_macros(self._op) | self._own_macros | dict(defines) | parsed.defines)

        def read_list(key: str) -> ReadList:
            entry = self._last(key)
            return lambda text, most: macros.read_list(text, most, f"{entry and entry.origin}: {key}")

        op = self._op
        scratch = (
            self._read("scratch_buffers", lambda t: read_scratch(t, formats, read_list("scratch_buffers")), None) or {}
        )
        images = (
            self._read("image_operands", lambda text: read_images(text, formats, read_list("image_operands")), None)
            or {}
        )
        in_place = self._read("in_place", lambda text: read_in_place(text, op, formats), None) or {}
        stages = self._stages(macros, [*formats, *scratch], in_place)
        precondition = self._read("precondition", lambda text: read_list("precondition")(text, 1), None)
        stated = list(precondition or ())
        for entry in (entry for entry in self._entries if entry.key == "like_precondition"):
            stated += macros.read_list(entry.text, 1, entry.origin) if entry.text != "none" else ()
        stated += [parse(self._host.requires(features))] if self._host else []
        stated += storage_conditions(op, formats, in_place, images)
        arguments = [item for stage in stages for item in stage.arguments or ()]
        computed = {} if self._template.helpers else over_our_macros(self._borrowed | dict(defines))
        conditions = [part for whole in stated for part in whole.conjuncts()]
        data = [kind for kind in DATA_KINDS if not (parsed.finite_only and kind in UNBOUNDED_KINDS)]
        views = self._views(formats, images)
        if views is not None:
            bare = (o.name for o in op.operands if o.padded and "padded" not in views[o.name])
            unpadded = frozenset((name, side) for name in bare for side in ("lower", "upper"))
        else:
            is_told_all = self._template.helpers or convention.has_own_macros or self._launches
            unpadded = frozenset() if is_told_all else self._untold(arguments, computed)
            unpadded |= {(name, side) for name in images for side in ("lower", "upper")}
        written = [operand.name for operand in op.operands if operand.role == "output"]
        read = {*macros.origins, *tokens_of(" ".join([*defines.values(), *parsed.defines.values()]))}
        read |= self._code.names - self._code.macros.keys() - self._code.variables - defines.keys()
        narrow = self._narrowed(read, formats[self._op.operands[0].name].layout.axes)
        flags = {operand.flag for operand in self._op.operands if operand.implied}
        if flags and flags.isdisjoint(macros.origins) and not arguments and self._template.helpers:
            conditions += by_parameter_count(narrow.op, formats, self._template, defines, stages[0].entry, read)
        habits = {"accumulator": widest_accumulator(formats), **convention.habits(formats)}
        return Kernel(
            name=name,
            file_name=self._name,
            op=narrow.op,
            pinned=narrow.pinned,
            formats=formats,
            identity=identity,
            settings=self._host.settings if self._host else {},
            conditions=(
                *conditions,
                *narrow.conditions,
                *self._presence_conditions(arguments),
                *([TAKEN] if self._launches else []),
            ),
            origins=macros.origins,
            features=features,
            data=tuple(self._words("data", DATA_KINDS, data) or data),
            index_bits=int(self._choice("index_bits")),
            unpadded=unpadded,
            views=views or {},
            in_place=in_place,
            scratch=scratch,
            zeroed=frozenset(self._words("zeroed_buffers", [*written, *scratch], ())),
            images=images,
            input_padding=self._choice("input_padding", habits),
            input_tail=self._choice("input_tail", habits),
            output_tail=self._choice("output_tail", habits),
            rounding=self._choice("rounding", habits),
            float_rounding=self._choice("float_rounding", habits),
            accumulator=self._choice("accumulator", habits),
            tolerance=self._read("tolerance", lambda text: _number(text, 1, 10_000), 1.0),
            nan_policy=self._choice("nan_policy"),
            operation_order=self._choice("operation_order"),
            caveats=tuple(self._caveats(unpadded, views is not None or bool(images))),
            template=self._template,
            options=options,
            host=Host(
                convention=convention,
                gives_constants=self._template.helpers,
                defines=defines,
                computed=computed,
                stages=stages,
                launches=self._launches,
                rules=self._host,
            ),
        )

    def _narrowed(self, read: Collection[str], axes: Sequence[str]) -> Narrowed:
        """A later pair replaces an earlier one of its name."""
        pairs: dict[str, tuple[str, Entry]] = {}
        for entry in (entry for entry in self._entries if entry.key == "op_parameters"):
            with entry.blamed():
                pairs = {} if entry.text.lower() == "none" else pairs | {n: (t, entry) for n, t in pairs_in(entry.text)}
        narrow = Narrowed(asking_for(self._op, read))
        for name, (text, entry) in pairs.items():
            with entry.blamed():
                narrow = narrowed(narrow, name, text, axes)
        return narrow

    def _caveats(self, unpadded: frozenset[tuple[str, str]], declared: bool) -> Iterator[Limitation]:
        if sides := ", ".join(f"{side} {name}" for name, side in sorted(unpadded)):
            cause = "the header rules it out" if declared else "the arguments give no pitch or offset"
            reason = f"{cause}, so there is no padding: {sides}"
            yield Limitation(LimitationKind.no_padding, reason)
        yield from (Limitation(LimitationKind.header_line_ignored, e.text) for e in self._entries if e.key == "note")

    def _views(self, formats: Mapping[str, Format], images: Mapping[str, object]) -> dict[str, frozenset[str]] | None:
        if (entry := self._last("tensor_views")) is None:
            return None
        with entry.blamed():
            return read_views(entry.text, self._op, formats) | dict.fromkeys(images, frozenset())

    def _stages(self, macros: Macros, buffers: Sequence[str], in_place: Mapping[str, InPlace]) -> tuple[Stage, ...]:
        given = {key: entry for key in STAGE_KEYS if (entry := self._last(key))}
        stages = read_stages(self._name, given, macros, buffers)
        if self._launches:
            return stages
        if not all(stage.global_size for stage in stages):
            raise CannotCheck(
                f"{self._name}: the grid is not given; add `global_size:`, or pass --global-size or --like"
            )
        passed = {item.value for stage in stages for item in stage.arguments or map(Mapped, buffers)}
        passed |= {output for output, (source, optional) in in_place.items() if source in passed and not optional}
        for operand in self._op.operands:
            if operand.is_output and not operand.flag and operand.name not in passed:
                with given["arguments"].blamed():
                    raise CannotCheck(f"no argument is the `{operand.name}`; separate the arguments with commas")
        return stages

    def _presence_conditions(self, arguments: Sequence[Mapped] | None) -> Iterator[Expression]:
        """An optional operand is always there if it is an argument, and never if not, unless its flag is one too."""
        given = [item.value for item in arguments or ()]
        told = {name for item in arguments or () for value in item.expressions for name in value.names}
        told |= self._code.names if self._template.helpers else set()
        for operand in self._op.operands:
            if arguments and operand.flag and not (operand.flag in told and operand.name in given):
                yield parse(f"{operand.flag} == {int(operand.name in given)}")

    def _untold(self, arguments: Sequence[Mapped], computed: Mapping[str, Expression]) -> frozenset[tuple[str, str]]:
        passed = [*computed.values(), *(value for item in arguments for value in item.expressions)]
        names = {name for expression in passed for name in expression.names}

        def told(operand: Operand, pattern: str) -> bool:
            return any(re.fullmatch(f"{operand.prefix}_{pattern}", name) for name in names)

        return frozenset(
            (operand.name, side)
            for operand in self._op.operands
            for side, pattern in (("lower", "(OFFSET|PAD_BEFORE.*)"), ("upper", "(.*PITCH|PAD_AFTER.*)"))
            if operand.padded and not told(operand, pattern)
        )
