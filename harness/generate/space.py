"""All the cases that a subject takes: which settings vary, and how values and case lines stand for each other."""

import math
from functools import cached_property

from pitchspec.device.build.tensor_macros import SIZE_STEMS
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Case, Value, Values
from pitchspec.harness.model.expression import Expression, parse
from pitchspec.harness.model.migration import migrated
from pitchspec.harness.model.op import RUN_SETTINGS, Setting, Shapes
from pitchspec.harness.model.plan import Plan, weight_of
from pitchspec.harness.model.storage import storage_settings
from pitchspec.harness.model.subject import Subject
from pitchspec.reference import SpecError
from pitchspec.reference.elements import element_type
from pitchspec.reference.errors import unknown
from pitchspec.reference.layouts.layout import axes_of

from .listing import listing_key, read_listing

MAX_WORK = 2**40
MAX_DRAWN_BLOCK = 1024
MAX_BOUNDARY = 2**16


class CaseSpace:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        every = {**subject.op.settings, **subject.settings}
        self.paddings = dict(storage_settings(subject))
        """The paddings, and the other ways in which a tensor may depart from a dense one."""
        self.defaults = {key: setting.default for key, setting in (every | self.paddings | RUN_SETTINGS).items()}
        self.defaults |= {name: str(form) for name, form in subject.formats.items()}
        read = [operand for operand in subject.op.operands if operand.role not in ("output", "scratch")]
        self.listings = {listing_key(o.name): o for o in read if not element_type(subject.formats[o.name].dtype).block}
        """The settings that spell an operand's data out."""
        self.defaults |= dict.fromkeys(self.listings, "")
        axes = ("", *subject.layouts[subject.op.operands[0].name].axes)
        allowed = {key: s for key, s in every.items() if s.feature in (None, *subject.features) and s.axis in axes}
        self.shaping = {key: s for key, s in allowed.items() if not s.size or self._is_used(key, allowed)}
        """The op's settings that vary."""
        self.sizes = [key for key, setting in self.shaping.items() if setting.size]
        self.settings = self.shaping | self.paddings | RUN_SETTINGS
        conditions = *parse(subject.op.requires).conjuncts(), *subject.conditions, *subject.presumed
        self.conditions = [condition for condition in conditions if condition.symbol != 1]

    def _is_used(self, key: str, others: dict[str, Setting]) -> bool:
        """Some sizes of an op for any rank are of axes that the layouts lack."""
        if not self.subject.op.any_rank:
            return True
        starts = [self.defaults, self.defaults | {name: s.options[-1] for name, s in others.items()}]
        return any(self.shapes(start | {key: int(start[key]) + 1}) != self.shapes(start) for start in starts)

    def shapes(self, values: Values) -> Shapes:
        return self.subject.op.shapes(values, self.subject.layouts)

    def weight(self, values: Values) -> int:
        return weight_of(self.subject.op.work(values, shapes := self.shapes(values)), shapes)

    def _misfit(self, values: Values, shapes: Shapes) -> int:
        """How far the shapes are from being those of tensors. An axis may be empty only if a size is 0."""
        least = self.subject.op.least_size(values)
        return sum(
            abs(size - 1)
            for name, shape in shapes.items()
            for axis, size in shape.items()
            if size < least or (size != 1 and axis not in self.subject.layouts[name].axes)
        )

    def plan(self, values: Values) -> Plan | None:
        """Gives the plan, or None if the values give no tensors. The precondition is not looked at."""
        try:
            shapes = self.shapes(values)
            plan = None if self._misfit(values, shapes) else self.subject.plan(values, shapes)
        except SpecError:
            return None
        return plan

    def repaired(self, values: Values) -> Plan | None:
        """As `plan`, but settings that spoil a shape, such as more zeros than a window spans, are reset."""
        if plan := self.plan(values):
            return plan
        try:
            misfit = self._misfit(values, self.shapes(values))
            for key in [*reversed(self.shaping)] * 2:
                if misfit and values[key] != self.defaults[key]:
                    reset = {**values, key: self.defaults[key]}
                    if (less := self._misfit(reset, self.shapes(reset))) < misfit:
                        values, misfit = reset, less
        except SpecError:
            return None
        return self.plan(values)

    def broken(self, plan: Plan) -> list[Expression]:
        return [
            condition for condition in self.conditions if plan.shortfall(condition) and not _is_waived(condition, plan)
        ]

    def valid(self, values: Values) -> Plan | None:
        plan = self.plan(values)
        return plan if plan and not self.broken(plan) and not self._misfit_listing(plan) else None

    def _misfit_listing(self, plan: Plan) -> str | None:
        for key, operand in self.listings.items():
            if plan.values[key] == "":
                continue
            if plan.roles.get(operand.name) not in ("input", "in_place"):
                return f"{key} is given, but the op does not read {operand.name}"
            tensor, between = plan.tensors[operand.name], operand.range_in(plan.values)
            try:
                listed = tensor.element.values(read_listing(plan.values[key], tensor.element))
            except CannotCheck as error:
                return f"{key}: {error}"
            if listed.size > (count := math.prod(plan.shapes[operand.name].values())):
                return f"{key} has {listed.size} values, but the tensor has {count}"
            if between and not ((between[0] <= listed) & (listed < between[1])).all():
                return f"{key} must lie from {between[0]} to below {between[1]}"
        return None

    def case(self, plan: Plan) -> Case:
        """Formats and sizes are always spelled out; other settings only where they leave their defaults."""
        values = plan.values
        settings: dict[str, Value] = {**self.subject.identity, **{name: values[name] for name in plan.tensors}}
        for key in self.settings:
            absent = key in self.paddings and key.partition(".")[0] not in plan.tensors
            if key in self.sizes or key in self.subject.pinned or (values[key] != self.defaults[key] and not absent):
                settings[key] = values[key]
        settings |= {key: values[key] for key in self.listings if values[key] != ""}
        return Case(self.subject.op.name, tuple(settings.items()))

    def names_variant(self, case: Case) -> bool:
        """Whether the line's op, formats and defines, as far as it gives them, are this variant's."""
        subject = self.subject
        own = {**subject.identity, **subject.formats, **{f"D.{name}": text for name, text in subject.defines.items()}}
        given = [(key, value) for key, value in case.settings if key in own or key.startswith("D.")]
        return case.op == subject.op.name and all(key in own and str(own[key]) == str(value) for key, value in given)

    def read(self, case: Case) -> Plan:
        """The plan of a case line, which must be one that the kernel may be given."""
        values = dict(self.defaults)
        for key, value in case.settings:
            if key not in self.subject.formats and key != "kernel" and not key.startswith("D."):
                values[key] = value if key in self.listings else self._checked(key, migrated(key, value))
        plan = self.subject.plan(values)
        if fault := self._misfit_listing(plan):
            raise CannotCheck(f"in the case, {fault}")
        if broken := [condition for condition in self.broken(plan) if condition not in self.subject.presumed]:
            raise NotTaken(f"the case breaks the precondition `{broken[0]}`")
        if (plan.work > MAX_WORK and not plan.is_dry) or plan.span > 2 ** (self.subject.index_bits - 1):
            raise NotTaken("the case is too large: its work is past 2^40 steps, or its offsets past index_bits")
        return plan

    def _checked(self, key: str, value: Value) -> Value:
        setting = self.settings.get(key)
        if setting is None:
            if key not in self.defaults:
                raise NotTaken(f"in the case, {unknown('setting', key, self.settings)}")
            if value != self.defaults[key]:
                feature = self.subject.op.settings[key].feature
                raise NotTaken(f"{key}={value} needs " + (f"`features: {feature}`" if feature else "other layouts"))
            return value
        if key == "launch":  # The detectors bring its values, and the executor knows those.
            return value
        if isinstance(setting.default, float) and not isinstance(value, str) and abs(value) < 1e38:
            return float(value)
        if setting.open and isinstance(value, int) and int(setting.default) <= value < 2**40:
            return value
        if setting.size and value == 0 and self.subject.may_be_empty:
            return 0
        if any(case.get(key) == value for case in self.subject.large_cases):
            return value
        if value not in setting.options:
            allowed = f"whole numbers from {setting.default}" if setting.open else sorted(set(setting.options), key=str)
            raise CannotCheck(f"in the case, {key} is {value!r}, but takes {allowed}")
        return setting.options[setting.options.index(value)]

    @cached_property
    def blocks(self) -> list[tuple[str, int]]:
        """Each size macro that a layout or the grid cuts into blocks, with the block."""
        found = [
            (f"{operand.prefix}_{SIZE_STEMS[axes_of(source)[-1]]}", multiple)
            for operand in self.subject.op.operands
            for source, multiple in self.subject.layouts[operand.name].multiples.items()
        ]
        waiting = list(self.subject.grids)
        while waiting:
            node = waiting.pop()
            waiting += node.operands
            if node.symbol in ("/", "ceil_div", "align") and len(node.names) == 1 and not node.operands[1].names:
                found.append((node.names[0], node.operands[1].shortfall({}) or node.operands[1]({})))
        return [(name, block) for name, block in dict.fromkeys(found) if 1 < block <= 1024]

    @cached_property
    def block_edges(self) -> list[int]:
        """Sizes just under, at and over one and two of each number that may be a block."""
        usual = [16, 32, 64]
        numbers = dict.fromkeys(n for condition in self.conditions for n in condition.numbers)
        written = [number for number in numbers if 4 < number <= MAX_DRAWN_BLOCK and number not in usual]
        blocks = usual + written + [block for _, block in self.blocks] * 2
        return [times * block + step for block in blocks for times in (1, 1, 2) for step in (-1, 0, 1)]

    def named(self, key: str) -> str:
        about = self.settings[key].about
        return about if key in self.paddings else f"{key} ({about})" if about else key


def _is_waived(condition: Expression, plan: Plan) -> bool:
    """An op asks that each axis which it works out be at least 1 long. One that a size of 0 makes empty need not be."""
    if not (plan.is_empty and condition.symbol == ">=" and condition.operands[1].symbol == 1):
        return False
    length, settings = condition.operands[0], plan.contract.op.settings
    is_emptied = any(name in settings and settings[name].extent and not plan.values[name] for name in length.names)
    return is_emptied and bool(length.operands) and plan.scalar(length) == 0


class NotTaken(CannotCheck):
    """The case is sound, but not one that this kernel takes."""
