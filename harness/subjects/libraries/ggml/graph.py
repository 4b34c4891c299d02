"""One call of ggml: operands become tensors, with their poison round them."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pitchspec.device.errors import CannotCheck, Declined
from pitchspec.harness.subjects.strided import Blank, Strided
from pitchspec.reference.elements import Array, element_type
from pitchspec.reference.layouts.layout import round_up

from ..interface import Installation
from .api import Api

Tensor = int
"""The address of a `ggml_tensor`."""
_MOST_TENSORS = 128
_POISON = 0xFF


class Session(NamedTuple):
    api: Api
    backend: int
    header: str
    """The text of `ggml.h`."""
    graph: Callable[["Session"], "Graph"] = lambda session: Graph(session)


def open_opencl(installation: Installation) -> Session:
    assert installation.location and installation.kernels
    os.chdir(installation.kernels)  # It reads them from the working folder.
    os.environ.update(GGML_OPENCL_KERNEL_CACHE_DIR="0", GGML_NO_BACKTRACE="1")
    os.environ["PATH"] = os.devnull  # Early releases ignore the last, and start a debugger when they abort.
    os.environ["GGML_OPENCL_ADRENO_XMEM_GEMM"] = "0"  # That kernel calls built-in functions that are not published.
    for name in ("GGML_OPENCL_PLATFORM", "GGML_OPENCL_DEVICE"):  # The stand-in is the only one.
        os.environ.pop(name, None)
    api = Api(installation.location)
    if not api.backend_reg_dev_count(registry := api.backend_opencl_reg()):
        raise CannotCheck("its OpenCL backend does not accept the stand-in device")
    backend = api.backend_dev_init(api.backend_reg_dev_get(registry, 0), None)
    api.backend_buffer_free(api.backend_alloc_buffer(backend, 1))  # It makes its kernels now.
    return Session(api, backend, _header(installation))


def open_cpu(installation: Installation) -> Session:
    assert installation.location
    api = Api(installation.location)
    api.backend_cpu_set_n_threads(backend := api.backend_cpu_init(), 1)
    return Session(api, backend, _header(installation))


def _header(installation: Installation) -> str:
    assert installation.kernels
    return (installation.kernels.parents[2] / "include/ggml.h").read_text(errors="replace")


def _is_dense(operand: Strided) -> bool:
    """Whether it fills its memory, in order."""
    steps = tuple(math.prod(operand.shape[axis + 1 :]) for axis in range(len(operand.shape)))
    return operand.strides == steps and len(operand.memory) == math.prod(operand.shape) + 2 * operand.guard


class Graph(ExitStack):
    """`graph.add(a, b)` calls `ggml_add` in its context, and `graph["TYPE_F32"]` is that constant."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._api, self._backend, self.header = api, _, _ = session[:3]
        self._context = api.new_context(
            _MOST_TENSORS * api.tensor_overhead() + api.graph_overhead_custom(_MOST_TENSORS, False)
        )
        self.callback(api.free, self._context)
        self._roots: list[tuple[Strided, Tensor]] = []
        self._converted: set[Strided] = set()
        """The operands that the backend is free to keep in a form of its own."""
        self.earlier: list[Tensor] = []
        """Nodes that are put into the graph before its result, where a fusion depends on their order."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        call, parameters = self._api.function(name)
        return partial(call, self._context) if "ggml_context" in parameters[0][0] else call

    def __getitem__(self, name: str) -> int:
        return self._api[name]

    def has(self, name: str) -> bool:
        return self._api.has(name)

    def takes(self, function: str, parameter: str) -> bool:
        """Says whether a function has a parameter that only some releases have."""
        return any(name == parameter for _, name in self._api.function(function).parameters)

    def tensor(self, operand: Strided, cached: bool = False) -> Tensor:
        """Blocks that are `cached` reach the device as they are, as those that a model writes into its cache do."""
        kind, block = self[f"TYPE_{operand.dtype}"], element_type(operand.dtype).block
        if block and operand.strides[-1] != 1:
            raise Declined("the blocks of a row must lie side by side")
        if (block and not cached) or operand.dtype == "bf16":
            self._converted.add(operand)
        sizes, steps = list(operand.shape[::-1]), [stride * operand.memory.itemsize for stride in operand.strides[::-1]]
        sizes[0] *= (length := block.elements if block else 1)
        if _is_dense(operand):
            tensor: Tensor = self.new_tensor_4d(kind, *sizes)
            self._roots.append((operand, tensor))
            return tensor
        root = self.new_tensor_1d(kind, (len(operand.memory) - 2 * operand.guard) * length)
        self._roots.append((operand, root))
        order = sorted(range(4), key=steps.__getitem__)
        offset = (operand.offset - operand.guard) * operand.memory.itemsize
        view = self.view_4d(root, *(sizes[axis] for axis in order), *(steps[axis] for axis in order[1:]), offset)
        return int(view if order == sorted(order) else self.permute(view, *order))

    def compute(self, result: Tensor, output: Strided) -> None:
        api, graph = self._api, self.new_graph_custom(_MOST_TENSORS, False)
        for node in (*self.earlier, result):
            api.build_forward_expand(graph, node)
        nodes = (api.graph_node(graph, number) for number in range(api.graph_n_nodes(graph)))
        if not all(api.backend_supports_op(self._backend, node) for node in nodes):
            raise Declined("ggml's backend does not support it")
        if not (source := api.view_source(result)):
            self._roots.append((output, result))
        elif (output, source) not in self._roots:
            raise Declined("in this release the op works in place only")
        operands = list(dict.fromkeys(operand for operand, _ in self._roots))
        # In a model tensors share a buffer. With no guard bands each has its own, so that a stray access leaves it.
        readers = [self._place(group) for group in ([operands] if output.guard else zip(operands))]
        self.new_tensor_1d(self["TYPE_I8"], 1)  # With nothing left to allocate, views would not be set up.
        self.callback(api.backend_buffer_free, api.backend_alloc_ctx_tensors(self._context, self._backend))
        if status := api.backend_graph_compute(self._backend, graph):
            raise CannotCheck(f"ggml could not compute the graph: status {status}")
        for read in readers:
            read()

    def _place(self, operands: Sequence[Strided]) -> Callable[[], None]:
        """Copies them into one buffer, padded as by ggml's allocator, and gives the function that copies them back."""
        api, kind = self._api, self._api.backend_get_default_buffer_type(self._backend)
        alignment, size = api.backend_get_alignment(self._backend), 0
        starts: dict[Tensor, int] = {}
        plain: list[tuple[int, Array]] = []
        converted: list[tuple[Tensor, Array]] = []
        for operand in operands:
            roots = [root for each, root in self._roots if each is operand]
            memory, guard = operand.memory.view(np.uint8), operand.guard * operand.memory.itemsize
            start = round_up(size + guard, alignment)
            end = start + api.backend_buft_get_alloc_size(kind, roots[0])
            starts, size = starts | dict.fromkeys(roots, start), round_up(end + guard, alignment)
            if operand in self._converted:
                own = memory[guard : len(memory) - guard]
                converted.append((roots[0], own.copy() if operand.dtype == "bf16" else own))  # Halves lose some of it.
                plain += [(start - guard, memory[:guard]), (end, memory[-guard:])] if guard else []
            else:
                plain.append((start - guard, memory))
        buffer = api.backend_alloc_buffer(self._backend, size := size or alignment)
        self.callback(api.backend_buffer_free, buffer)
        base, whole = api.backend_buffer_get_base(buffer), self.new_tensor_1d(self["TYPE_I8"], size)
        for tensor, start in {whole: 0, **starts}.items():
            api.backend_tensor_alloc(buffer, tensor, base + start)
        is_blank = all(isinstance(operand, Blank) for operand in operands)
        content = np.zeros(size, np.uint8) if is_blank else np.full(size, _POISON, np.uint8)
        copies, plain = [(whole, content)] * bool(plain) + converted, [] if is_blank else plain
        for start, part in plain:
            content[start:][: len(part)] = part

        def copy(transfer: Callable[..., Any]) -> None:
            for tensor, array in copies:
                transfer(tensor, array.ctypes.data, 0, array.nbytes)

        def read() -> None:
            copy(api.backend_tensor_get)
            for start, part in plain:
                part[:] = content[start:][: len(part)]

        copy(api.backend_tensor_set)
        return read
