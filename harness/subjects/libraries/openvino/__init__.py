"""OpenVINO's GPU plugin, as on an integrated Gen12 GPU."""

import struct
from dataclasses import replace

from pitchspec.device.layer.stand_in import find_gpu

from ..interface import Library
from . import chains, others, random_chains, standard, vision
from .session import install, open_cpu, open_gpu

_IP_VERSION = 0x4250

LIBRARY = Library(
    routines=[*random_chains.ROUTINES, *chains.ROUTINES, *standard.ROUTINES, *others.ROUTINES, *vision.ROUTINES],
    install=install,
    open=open_gpu,
    second_opinion=open_cpu,
    # It does not say what it makes of infinities, and clamps where halves overflow.
    header={"data": "integers reals positive ties"},
    stand_in=replace(
        find_gpu("intel"),
        lanes=16,
        empty_buffers=True,
        answers={_IP_VERSION: struct.pack("I", 12 << 22)},
        # Its kernels square negative numbers in this way.
        macros={"native_powr(x, y)": "powr(fabs(x), y)"},
        refused=("-cmc", "igc_check"),
    ),
    kernel_suffix=r"_+\d+_weight\w*|_+\d{5}\w*",
    compiles_sizes=True,
    share=0.02,
)
