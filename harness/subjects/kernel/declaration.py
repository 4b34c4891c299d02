"""Gives a header's entries their meaning: a `Kernel` for each variant."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from pitchspec.device.build.template import Template
from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import Source
from pitchspec.device.source.options import parse_options
from pitchspec.device.source.preprocessor import Expansion, all_branches
from pitchspec.device.source.tokens import names_in
from pitchspec.harness.model.case import DATA_KINDS, UNBOUNDED_KINDS, Value
from pitchspec.harness.model.contract import HOST_TAKES, Format, InPlace
from pitchspec.harness.model.dispatch import Binding, Dispatch
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.limitations import Limitation, LimitationKind
from pitchspec.harness.model.op import Op
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.subjects.header.buffers import (
    Sides,
    byte_macros,
    read_images,
    read_in_place,
    read_scratch,
    storage_conditions,
    unpadded_sides,
)
from pitchspec.harness.subjects.header.comments import Entry
from pitchspec.harness.subjects.header.entries import Entries
from pitchspec.harness.subjects.header.keys import KEYS
from pitchspec.harness.subjects.header.macros import Macros, over_our_macros, own_macros
from pitchspec.harness.subjects.header.variants import variants_of

from .conventions import conventions
from .host_rules import launches_of, rules_in_file
from .kernel import Kernel
from .known_padding import gapless_axes, unknown_sides
from .optional_operands import by_parameter_count
from .plan import Dispatcher, HostRules, Stage
from .stages import STAGE_KEYS, read_stages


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
    def __init__(self, name: str, op: Op, entries: Sequence[Entry], source: Source, host: HostRules | None) -> None:
        self._name, self._op, self._source, self._host = name, op, source, host
        self._entries, self._variants = Entries(op, entries), partial(variants_of, name, op, entries)
        self._convention = conventions()[self._entries.choice("convention", [*conventions()], "plain")]
        self._options = (*self._convention.options, *options_in(entries))

    def kernels(self) -> list[Kernel]:
        return [self._kernel(*variant) for variant in self._variants()]

    @cached_property
    def _launches(self) -> Callable[[Plan, Callable[[], Dispatch]], list[Dispatch] | None] | None:
        entry = self._entries.last("host_rules")
        if entry is None or entry.text.lower() == "none":
            return None
        with entry.blamed():
            rules = entry.given if callable(entry.given) else rules_in_file(entry.text, entry.folder)
        return partial(launches_of, rules, f"{entry.origin}: host_rules")

    @cached_property
    def _whole(self) -> Expansion:
        return all_branches(self._source)

    @cached_property
    def _free_names(self) -> frozenset[str]:
        """The names that some branch of the source uses, and that it neither defines nor declares."""
        return self._whole.code.names - self._whole.macros.keys() - self._whole.code.variables

    @cached_property
    def _template(self) -> Template:
        bits = int(self._entries.choice("index_bits", ("32", "64")))
        lanes = int(self._entries.number("sub_group_size", 1, 64) or 0) or None
        # A source that knows none of our macros may use their names for itself.
        ours = {"KERNEL", "GET_DATA_INDEX", *(f"{operand.prefix}_TYPE" for operand in self._op.operands)}
        has_arguments = self._entries.read("arguments", bool) or self._launches is not None
        knows_none = has_arguments and ours.isdisjoint(self._whole.code.names - self._whole.macros.keys())
        return Template(self._source, not self._convention.has_own_macros and not knows_none, bits, lanes)

    @cached_property
    def _own_macros(self) -> dict[str, str]:
        found = own_macros(self._whole.macros, [operand.prefix for operand in self._op.operands])
        # The source's definition of a macro that it is given is a stand-in for other builds.
        return {name: body for name, body in found.items() if not (self._template.helpers and name in self._op.macros)}

    @cached_property
    def _borrowed(self) -> dict[str, str]:
        """The few of our macros that a plain source names without declaring them, each standing for itself."""
        if self._convention.has_own_macros:
            return {}
        prefixes = tuple(f"{operand.prefix}_" for operand in self._op.operands)
        return {name: name for name in sorted(self._free_names) if name.startswith(prefixes) or name in self._op.macros}

    def _kernel(
        self, name: str, formats: Mapping[str, Format], defines: Mapping[str, str], identity: Mapping[str, Value]
    ) -> Kernel:
        op, entries, convention, parsed = self._op, self._entries, self._convention, parse_options(self._options)
        features = frozenset(entries.words("features", sorted(op.features))) | convention.features
        macros = Macros(byte_macros(op) | self._own_macros | dict(defines) | parsed.defines, op.own_names)
        lengths, extents = (entries.list_reader(key, macros) for key in ("scratch_buffers", "image_operands"))
        scratch = entries.read("scratch_buffers", lambda text: read_scratch(text, formats, lengths)) or {}
        images = entries.read("image_operands", lambda text: read_images(text, op, formats, extents)) or {}
        in_place = entries.read("in_place", lambda text: read_in_place(text, op, formats)) or {}
        stages = self._stages(macros, [*formats, *scratch], in_place)
        arguments = [item for stage in stages for item in stage.arguments or ()]
        computed = {} if self._template.helpers else over_our_macros(self._borrowed | dict(defines))

        stated = [*self._stated_conditions(macros, features), *storage_conditions(op, formats, in_place, images)]
        conditions = [part for whole in stated for part in whole.conjuncts()]
        read = {*macros.origins, *names_in(" ".join([*defines.values(), *parsed.defines.values()]))}
        read |= self._free_names - defines.keys()
        narrow = entries.narrowed(read, formats)
        flags = {operand.flag for operand in op.operands if operand.implied}
        if flags and flags.isdisjoint(macros.origins) and not arguments and self._template.helpers:
            conditions += by_parameter_count(narrow.op, formats, self._template, defines, stages[0].entry, read)
        conditions += [
            *narrow.conditions,
            *self._presence_conditions(arguments),
            *([HOST_TAKES] if self._launches else []),
        ]

        views = entries.views(formats) | {name: frozenset[str]() for name in images}
        unpadded = unpadded_sides(op, views)
        knows_all = self._template.helpers or convention.has_own_macros or self._launches
        unknown: Sides = frozenset()
        presumed: list[Expression] = []
        if not (knows_all or entries.last("tensor_views")):
            numbers = [*computed.values(), *(value for item in arguments for value in item.expressions)]
            named = {name for expression in numbers for name in expression.names}
            unknown = unknown_sides(op, named)
            presumed += gapless_axes(op, formats, named)
        data = [kind for kind in DATA_KINDS if not (parsed.finite_only and kind in UNBOUNDED_KINDS)]
        passed = {*(item.value for item in arguments), *(source for source, _ in in_place.values())}
        passed |= {*formats} if self._launches or not all(stage.arguments for stage in stages) else set()
        written = [operand.name for operand in op.operands if operand.role == "output"]
        return Kernel(
            name=name,
            file_name=self._name,
            op=narrow.op,
            pinned=narrow.pinned,
            formats=formats,
            identity=identity,
            settings=self._host.settings if self._host else {},
            conditions=tuple(conditions),
            presumed=tuple(presumed),
            origins=macros.origins,
            opaque_macros=frozenset([str(HOST_TAKES), *(self._host.opaque if self._host else ())]),
            features=features,
            data=tuple(entries.words("data", DATA_KINDS) or data),
            index_bits=self._template.index_bits,
            unpadded=unpadded | unknown,
            views=views,
            in_place=in_place,
            scratch=scratch,
            zeroed=frozenset(entries.words("zeroed_buffers", [*written, *scratch])),
            images=images,
            caveats=tuple(self._guesses()),
            unpassed=tuple(o.name for o in op.operands if o.role == "input" and not o.flag and o.name not in passed),
            template=self._template,
            options=self._options,
            dispatcher=Dispatcher(
                convention=convention,
                gives_constants=self._template.helpers,
                defines=defines,
                computed=computed,
                stages=stages,
                launches=self._launches,
                rules=self._host,
            ),
            **entries.rules(formats, convention.habits(formats)),
        )

    def _stated_conditions(self, macros: Macros, features: frozenset[str]) -> Iterator[Expression]:
        yield from self._entries.expressions("precondition", 1, macros)
        for entry in self._entries.every("like_precondition"):
            yield from macros.read_list(entry.text, 1, entry.origin) if entry.text != "none" else ()
        if self._host:
            yield parse(self._host.requires(features))

    def _guesses(self) -> Iterator[Limitation]:
        """A flag that replaces a guessed line confirms it."""
        lines = (self._entries.last(key) for key in self._entries.words("unconfirmed_guesses", [*KEYS]))
        if keys := [line.key for line in lines if line and not line.origin.startswith("-")]:
            yield Limitation(LimitationKind.unconfirmed_guess, f"`pitchspec init` guessed {', '.join(keys)}")

    def _stages(self, macros: Macros, buffers: Sequence[str], in_place: Mapping[str, InPlace]) -> tuple[Stage, ...]:
        given = {key: entry for key in STAGE_KEYS if (entry := self._entries.last(key))}
        stages = read_stages(given, macros, buffers)
        if self._launches:
            return stages
        if not all(stage.global_size for stage in stages):
            raise CannotCheck(
                f"{self._name}: the grid is not given; add `global_size:`, or pass --global-size or --like"
            )
        passed = {item.value for stage in stages for item in stage.arguments or map(Binding, buffers)}
        passed |= {output for output, (source, optional) in in_place.items() if source in passed and not optional}
        for operand in self._op.operands:
            if operand.is_output and not operand.flag and operand.name not in passed:
                with given["arguments"].blamed():
                    raise CannotCheck(
                        f"`{operand.name}` is not among the arguments; separate the arguments with commas"
                    )
        return stages

    def _presence_conditions(self, arguments: Sequence[Binding] | None) -> Iterator[Expression]:
        """An optional operand is always there if it is an argument, and never if not, unless its flag is one too."""
        given = [item.value for item in arguments or ()]
        named = {name for item in arguments or () for value in item.expressions for name in value.names}
        named |= self._whole.code.names if self._template.helpers else set()
        for operand in self._op.operands:
            if arguments and operand.flag and not (operand.flag in named and operand.name in given):
                yield parse(f"{operand.flag} == {int(operand.name in given)}")
