"""What `pitchspec explain` says of a problem, as rows of a heading and a text."""

import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from pitchspec.device.backend import Device
from pitchspec.device.build.tensor_macros import Constants, View, tensor_constants
from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.case import Case
from pitchspec.harness.networks.benchdnn import as_cldnn
from pitchspec.harness.ops.convolution import case_of, convolution
from pitchspec.harness.report.picture import coordinates
from pitchspec.reference import SpecError, Tensor, equivalent_names
from pitchspec.reference.layouts.catalogue import CATALOGUE
from pitchspec.reference.layouts.names import find_layout
from pitchspec.reference.selection import (
    Convolution,
    Dispatch,
    Hardware,
    IndexSelect,
    Problem,
    Sse42,
    parse_descriptor,
    select,
)
from pitchspec.reference.selection.kernels import KERNELS

from .moves import Move, read_move

Rows = Iterator[tuple[str, str]]
Macros = tuple[Constants, dict[str, View]]
"""What a kernel is told beyond its own constants: those of the op, and a view for each prefix of macros."""

_WIDTH = 100


@dataclass(frozen=True)
class Explainer:
    layout: str
    dtype: str
    hardware: Hardware
    upstream: bool
    lists_tensors: bool
    device: Device | None

    def text(self, text: str) -> Rows:
        """A descriptor, `gather:SHAPE:AXIS=COUNT` or `reverse:SHAPE:AXES`."""
        if move := read_move(text):
            return self._index_select(move)
        return self.convolution(parse_descriptor(text, upstream=self.upstream).problem())

    def convolution(self, problem: Problem) -> Rows:
        asked = as_cldnn(problem, self._cldnn_layout, self.dtype)
        yield from _shapes(input=asked.input, weights=asked.weights, output=asked.output)
        yield from self._choice(asked, lambda found: _macros(problem, asked, found))
        yield from self._sse42(problem)
        yield from self._tuned(lambda: case_of(problem))

    def _index_select(self, move: Move) -> Rows:
        if move.kind == "reorder":
            raise CannotCheck("explain takes convolutions, gathers and reversals, but no reorder")
        source = Tensor(self._cldnn_layout, move.shape, dtype=self.dtype)
        output = Tensor(source.layout, source.sizes | move.counts, dtype=self.dtype)
        indices = Tensor("bfyx", {"x": max(move.counts.values())}, dtype="i32") if move.counts else None
        yield from _shapes(input=source, output=output)
        views = {prefix: View(t) for prefix, t in (("INPUT0", source), ("INPUT1", indices), ("OUTPUT", output)) if t}
        yield from self._choice(IndexSelect(source, output, move.axes, indices), lambda found: ({}, views))
        yield from self._tuned(move.case)

    def _tuned(self, case: Callable[[], Case]) -> Rows:
        """A tuned kernel brings its own layouts, so only the type must agree."""
        if self.device is None:
            return
        from pitchspec.harness.bench.tuned import tuned_plan  # The search's modules are slow to import.

        yield "device", self.device.label
        try:
            plan = tuned_plan(self.device, case())
        except CannotCheck as refusal:
            yield "tuned", f"none: {refusal}"
            return
        if plan.tensors["input0"].dtype != self.dtype:
            yield "tuned", f"none: {plan.contract.file_name} does not compute in {self.dtype}"
            return
        yield "tuned", plan.contract.name
        yield "tuned layouts", " ".join(f"{name}={tensor.layout}" for name, tensor in plan.tensors.items())
        yield "tuned grid", f"global {plan.dispatches[0].global_size}, local {plan.dispatches[0].local_size}"

    @property
    def _cldnn_layout(self) -> str:
        """Kernels declare layouts under clDNN's names, so `nchw` is put to them as `bfyx`."""
        found = find_layout(self.layout)
        if found.axes != ("b", "f", "y", "x"):
            raise CannotCheck(f"--layout must have the axes b f y x, but {found.name} has {' '.join(found.axes)}")
        return next((name for name in (found.name, *equivalent_names(found.name)) if name in CATALOGUE), found.name)

    def _choice(self, problem: Convolution | IndexSelect, macros_of: Callable[[Dispatch], Macros]) -> Rows:
        try:
            found = select(problem, self.hardware, self.upstream)
        except SpecError:
            yield "chosen", "no clDNN kernel"
            for name in (kernel.name for kernel in KERNELS if isinstance(problem, kernel.solves)):
                try:
                    select(problem, self.hardware, self.upstream, kernel=name)
                except SpecError as refusal:
                    yield "not chosen", refusal.args[1]
            return
        yield "chosen", f"{found.kernel} ({f'rank {found.rank}' if found.rank else 'a fallback'})"
        if found.block:
            yield "block", coordinates(found.block._asdict())
        yield "grid", f"global {found.global_size}, local {found.local_size}"
        if isinstance(problem, Convolution) and problem.groups > 1:
            yield "launches", "1, as the groups are merged" if problem.merged else f"{found.launches}, one a group"
        if found.weights_layout:
            yield "weights layout", found.weights_layout
        constants, views = macros_of(found)
        yield from _wrapped("constants", {**found.constants, **constants})
        if self.lists_tensors:
            for prefix, view in views.items():
                yield from _wrapped(prefix, tensor_constants(prefix, view))
        if found.errata:
            yield "errata", f"upstream's own kernel meets {', '.join(found.errata)} here; see spec/errata.md"
        for name, reason in found.passed_over.items():
            yield "not chosen", f"{name}: {reason}"

    def _sse42(self, problem: Problem) -> Rows:
        # The library picks the source format, unless the layout is given as one of its own tags.
        tag = find_layout(self.layout).name
        named = (tag if len(problem.input) == 2 else tag.replace("h", "")) if tag.startswith("n") else None
        if self.dtype != "f32":
            yield "SSE4.2", f"refuses: it computes in f32, not {self.dtype}"
            return
        try:
            kernel = Sse42(problem, named)
        except SpecError as refusal:
            yield "SSE4.2", f"refuses: {refusal.args[1]}"
            return
        yield "SSE4.2", f"accepts: {kernel.source.layout} * {kernel.weights.layout} -> {kernel.destination.layout}"
        yield from _wrapped("blocking", kernel.blocking._asdict())
        if problem.groups > 1 and kernel.source.definition.plain:
            yield "errata", "upstream's own kernel meets K12 here; see spec/errata.md"


def _macros(problem: Problem, asked: Convolution, found: Dispatch) -> Macros:
    """Gives what a check would tell a kernel of clDNN's convention, without the macros of oneDNN's post-ops."""
    values = {name: setting.default for name, setting in convolution.settings.items()}
    values.update(case_of(replace(problem, post_ops=())).settings)
    tensors = {"input0": asked.input, "output": asked.output}
    tensors["weights"] = asked.weights.transform(found.weights_layout or asked.weights.layout)
    if problem.bias:
        tensors["biases"] = Tensor("bf", {"f": problem.out_features})
    shown = convolution.present(values, tensors, frozenset({"depthwise", "launch_per_group"}))
    operands = (operand for operand in convolution.operands if operand.name in tensors)
    views = {operand.prefix: shown.views.get(operand.name, View(tensors[operand.name])) for operand in operands}
    post_ops = ("ACTIVATION", "NL_", "SUM_")
    return {name: value for name, value in shown.constants.items() if not name.startswith(post_ops)}, views


def _shapes(**tensors: Tensor) -> Rows:
    for role, tensor in tensors.items():
        yield role, f"{tensor.dtype} {tensor.layout} {coordinates(tensor.sizes)}"


def _wrapped(heading: str, values: Mapping[str, object]) -> Rows:
    text = " ".join(name if value == "" else f"{name}={value}" for name, value in values.items())
    for n, line in enumerate(textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)):
        yield heading if n == 0 else "", line
