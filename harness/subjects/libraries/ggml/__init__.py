"""ggml's OpenCL backend, as on an Intel GPU or an Adreno.

Axes here run outermost first, so a shape is ggml's `ne` reversed.
"""

from pitchspec.device.layer.stand_in import find_gpu
from pitchspec.harness.model.case import DATA_KINDS, UNBOUNDED_KINDS

from ..interface import Library
from . import adreno, attention, elementwise, experts, movement, normalisation, products, recurrent, rows, windows
from .build import install
from .common import is_adreno
from .functions import has_run, host_functions
from .graph import open_cpu, open_opencl
from .listing import transcribe
from .survey import ops_besides

_FAMILIES = (adreno, products, attention, experts, normalisation, recurrent, windows, rows, movement, elementwise)
"""The slowest first, so that several processes end together."""
_ROUTINES = [routine for family in _FAMILIES for routine in family.ROUTINES]

LIBRARY = Library(
    routines=_ROUTINES,
    install=install,
    install_for=lambda path, gpu: install(path, is_adreno(gpu)),
    open=open_opencl,
    second_opinion=open_cpu,
    transcribe=transcribe,
    host_functions=host_functions,
    has_run=has_run,
    lacking=lambda session: [
        *ops_besides({name for each in _ROUTINES for name in (each.name, *each.aliases)}, session)
    ],
    # Its kernels are built for finite numbers only.
    header={"data": " ".join(kind for kind in DATA_KINDS if kind not in UNBOUNDED_KINDS)},
    stand_in=find_gpu("intel"),
    survives_fork=True,
    share=0.15,
)
