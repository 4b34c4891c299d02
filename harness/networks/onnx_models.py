"""Reads the layers of an ONNX model: their ops, attributes and shapes. The weights play no part."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pitchspec.device.errors import CannotCheck
from pitchspec.reference.errors import unknown

from .layers import Layer, Shape

MAX_MODEL_BYTES = 2**31
"""Protobuf's own limit. A larger model keeps its weights in other files, which are not read."""
_MOST_CONSTANTS = 64
"""A longer constant is a weight, and no list of axes or sizes."""
_LISTS = ("axes", "axis", "starts", "ends", "steps", "pads", "repeats", "scales", "split", "min", "max")
"""Constant inputs that were attributes in older versions, and are settings here."""
_PLAIN = (1, 2, 3, 6, 7)
"""The types of attribute that hold a number, a word or a list of numbers."""


def read_models(paths: Sequence[Path], dims: Sequence[str]) -> list[Layer]:
    """Each distinct layer once. `dims` are `NAME=N` for the inputs' named dimensions; a batch is 1 by default."""
    sizes, models = _sizes(dims), [_load(path) for path in paths]
    named = [dim.dim_param for model in models for each in model.graph.input for dim in _dims(each) if dim.dim_param]
    if strange := sizes.keys() - set(named):
        raise CannotCheck(f"--dims: {unknown('dimension', min(strange), named)}")
    layers = (layer for path, model in zip(paths, models, strict=True) for layer in _layers(path, model, sizes))
    return list({repr(layer._replace(title="")): layer for layer in reversed([*layers])}.values())[::-1]


def _sizes(dims: Sequence[str]) -> dict[str, int]:
    sizes = {}
    for item in filter(str.strip, ",".join(dims).split(",")):
        if not (match := re.fullmatch(r"\s*(.*\S)\s*=\s*([1-9][0-9]{0,8})\s*", item[:400])):
            raise CannotCheck(f"--dims takes NAME=N, with N from 1, not {item[:80]!r}")
        sizes[match[1]] = int(match[2])
    return sizes


def _load(path: Path) -> Any:
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        raise CannotCheck("--shapes-from needs the extra `onnx`: pip install onnx") from None
    try:
        if path.stat().st_size > MAX_MODEL_BYTES or not path.is_file():
            raise CannotCheck(f"{path} is no file of at most 2 GiB")
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise CannotCheck(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise CannotCheck(f"{path} is no ONNX model, or is cut short; is it a Git LFS pointer?") from None
    if not model.graph.node:
        raise CannotCheck(f"{path} is no ONNX model with a layer in it")
    return model


def _dims(value: Any) -> Any:
    return value.type.tensor_type.shape.dim


def _fix_inputs(path: Path, graph: Any, sizes: Mapping[str, int]) -> None:
    batches = {_dims(each)[0].dim_param for each in graph.input if _dims(each)}
    for each in graph.input:
        for place, dim in enumerate(_dims(each)):
            name = dim.dim_param
            if name and name not in sizes and name not in batches:
                raise CannotCheck(f"{path}: the dimension {name!r} of {each.name} is open; pass --dims '{name}=N'")
            if place and not name and dim.dim_value < 1:
                raise CannotCheck(f"{path}: axis {place} of {each.name} has neither a size nor a name; fix its size")
            dim.dim_value = sizes.get(name, max(1, dim.dim_value))


def _layers(path: Path, model: Any, sizes: Mapping[str, int]) -> Iterator[Layer]:
    import onnx.inliner

    _fix_inputs(path, model.graph, sizes)
    try:
        walk = _Walk(onnx.inliner.inline_local_functions(model) if model.functions else model)
    except Exception as error:  # onnx gives no common class to its errors.
        raise CannotCheck(f"{path} is damaged: {error}") from None
    yield from filter(None, map(walk.layer, walk.nodes))


class _Walk:
    """Infers shapes node by node, and computes small constants, since exporters build shapes out of those."""

    def __init__(self, model: Any) -> None:
        import onnx

        graph, self._opsets = model.graph, model.opset_import
        self.nodes = graph.node
        self._types = {each.name: each.type for each in (*graph.value_info, *graph.output, *graph.input)}
        self._constants: dict[str, Any] = {}
        for weight in graph.initializer:
            self._types[weight.name] = onnx.helper.make_tensor_type_proto(weight.data_type, weight.dims)
            if math.prod(weight.dims) <= _MOST_CONSTANTS and weight.data_location != weight.EXTERNAL:
                self._constants[weight.name] = onnx.numpy_helper.to_array(weight)

    def _shape(self, name: str) -> Shape:
        tensor = self._types[name].tensor_type if name in self._types else None
        return tuple(max(0, dim.dim_value) for dim in tensor.shape.dim) if tensor and tensor.HasField("shape") else (0,)

    def layer(self, node: Any) -> Layer | None:
        """Gives a node's layer, or None if the node only computes a constant."""
        import onnx

        versions = {entry.domain: entry.version for entry in self._opsets}
        attributes, listed = {each.name: each for each in node.attribute}, {}
        # A node of another domain, or one that cannot be inferred, keeps the shapes that the model states.
        with suppress(Exception):
            schema = onnx.defs.get_schema(node.op_type, versions[node.domain], node.domain)
            attributes = {name: each.default_value for name, each in schema.attributes.items()} | attributes
            given = {name: self._constants[name] for name in node.input if name in self._constants}
            named = zip((each.name for each in schema.inputs), node.input, strict=False)
            listed = {key: given[name].tolist() for key, name in named if key in _LISTS and name in given}
            data = {name: onnx.numpy_helper.from_array(value, name) for name, value in given.items()}
            types = {name: self._types[name] for name in node.input if name}
            self._types |= onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, self._opsets)
            if self._folded(node, given):
                return None
        plain = {name: onnx.helper.get_attribute_value(a) for name, a in attributes.items() if a.type in _PLAIN}
        values = {name: v.decode(errors="replace") if isinstance(v, bytes) else v for name, v in plain.items()}
        inputs, outputs = (tuple(self._shape(n) if n else None for n in names) for names in (node.input, node.output))
        return Layer(node.op_type, inputs, outputs, listed | values, node.name or next(iter(node.output), ""))

    def _folded(self, node: Any, given: Mapping[str, Any]) -> bool:
        from onnx import helper
        from onnx.reference import ReferenceEvaluator

        if node.op_type == "Shape" and 0 not in (shape := self._shape(node.input[0])):
            given = {node.input[0]: np.broadcast_to(np.float32(0), shape)}
        small = all(0 < math.prod(self._shape(name)) <= _MOST_CONSTANTS for name in node.output)
        has_body = any(each.HasField("g") for each in node.attribute)
        if not small or has_body or not given.keys() >= set(filter(None, node.input)):
            return False
        # Only within a model does the evaluator take the op's version into account.
        inputs, outputs = ([*map(helper.make_empty_tensor_value_info, names)] for names in (given, node.output))
        alone = helper.make_model(helper.make_graph([node], "", inputs, outputs), opset_imports=self._opsets)
        results = ReferenceEvaluator(alone).run(None, dict(given))
        self._constants |= zip(node.output, map(np.asarray, results), strict=True)
        return True
