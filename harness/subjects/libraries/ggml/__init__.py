"""ggml's OpenCL backend, as on an Intel GPU or an Adreno.

Axes here run outermost first, so a shape is ggml's `ne` reversed.
"""

from pitchspec.device.layer.stand_in import find_gpu
from pitchspec.harness.model.case import DATA_KINDS, UNBOUNDED_KINDS

from ..interface import Library
from . import adreno, attention, elementwise, movement, normalisation, products, recurrent, rows, windows
from .build import install
from .graph import open_cpu, open_opencl
from .listing import transcribe

_FAMILIES = (adreno, products, attention, normalisation, recurrent, windows, rows, movement, elementwise)
"""The slowest first, so that several processes end together."""

LIBRARY = Library(
    routines=[routine for family in _FAMILIES for routine in family.ROUTINES],
    install=install,
    install_for=lambda path, gpu: install(path, adreno.is_adreno(gpu)),
    open=open_opencl,
    second_opinion=open_cpu,
    transcribe=transcribe,
    # Its kernels are built for finite numbers only.
    header={"data": " ".join(kind for kind in DATA_KINDS if kind not in UNBOUNDED_KINDS)},
    stand_in=find_gpu("intel"),
    survives_fork=True,
    share=0.15,
)
