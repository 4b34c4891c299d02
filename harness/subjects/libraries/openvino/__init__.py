"""OpenVINO's GPU plugin, as on an integrated Gen12 GPU."""

import struct

from pitchspec.device.layer.stand_in import StandIn

from ..interface import Library
from . import chains, others, standard
from .session import install, open_cpu, open_gpu

_VENDOR, _COMPUTE_UNITS, _IP_VERSION = 0x1001, 0x1002, 0x4250
_ANSWERS = {_VENDOR: 0x8086, _COMPUTE_UNITS: 24, _IP_VERSION: 12 << 22}

LIBRARY = Library(
    routines=[*chains.ROUTINES, *standard.ROUTINES, *others.ROUTINES],
    install=install,
    open=open_gpu,
    second_opinion=open_cpu,
    # It does not say what it makes of infinities, and clamps where halves overflow.
    header={"data": "integers reals positive ties"},
    stand_in=StandIn(
        name="Intel(R) stand-in of pitchspec",
        lanes=16,
        local_memory=2**16,
        answers={query: struct.pack("I", number) for query, number in _ANSWERS.items()},
        # Its kernels square negative numbers in this way.
        macros={"native_powr(x, y)": "powr(fabs(x), y)"},
        refused=("-cmc", "igc_check"),
    ),
    kernel_suffix=r"_+\d+_weight\w*|_+\d{5}\w*",
    compiles_sizes=True,
    share=0.02,
)
