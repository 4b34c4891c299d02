"""Asks the backend which of a release's ops it runs."""

import ctypes
import itertools
from collections.abc import Collection, Iterator

from .graph import Graph, Session

OP_FAMILIES = ("OP", "UNARY_OP", "GLU_OP")
_NO_KERNEL = ("none", "view", "reshape", "permute", "transpose", "unary", "glu", "count")
# The types of the four sources after the first. Any further source is as the last.
_OTHERS = (*itertools.product(("F32", "I32"), repeat=4), ("F16",) * 4)


def ops_besides(known: Collection[str], session: Session) -> Iterator[str]:
    for family in OP_FAMILIES:
        for name in session.api.members(family):
            is_op = name not in (*known, *_NO_KERNEL) and not name.startswith(("pool_max", "pool_avg", "pool_count"))
            if is_op and any(_supports(session, family, name, others) for others in _OTHERS):
                yield name


def _supports(session: Session, family: str, name: str, others: tuple[str, ...]) -> bool:
    """Only an op's own function could make a valid node, so this one has square sources and no parameters."""
    with Graph(session) as graph:
        node, *sources = (graph.new_tensor_2d(graph[f"TYPE_{kind}"], 64, 64) for kind in ("F32", "F32", *others))
        op = graph[f"{family}_{name}"]
        if family != "OP":
            ctypes.c_int.from_address(node + graph["FIELD_PARAMETERS"]).value = op
            op = graph[f"OP_{family.removesuffix('_OP')}"]
        ctypes.c_int.from_address(node + graph["FIELD_OP"]).value = op
        count = graph["MAX_SRC"]
        (ctypes.c_void_p * count).from_address(node + graph["FIELD_SOURCES"])[:] = (sources + sources[-1:] * count)[
            :count
        ]
        return bool(session.api.backend_supports_op(session.backend, node))
