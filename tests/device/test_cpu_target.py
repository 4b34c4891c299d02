"""The wheel's target on any CPU. The libraries are those that PoCL 3.0's `getX86KernelLibName` picks."""

import re
from importlib.metadata import distribution

import pytest

from pitchspec.device.errors import BuildError
from pitchspec.device.launch import Program
from pitchspec.device.runtimes.cpu_target import cpu_flags, target_for
from pitchspec.device.worker.backend import Worker

CORE2 = {"sse", "sse2", "pni", "ssse3", "cx16"}
NEHALEM = CORE2 | {"sse4_1", "sse4_2", "popcnt"}
SANDY_BRIDGE = NEHALEM | {"avx"}
AVX2 = SANDY_BRIDGE | {"f16c", "avx2", "fma", "bmi1", "bmi2", "abm", "movbe"}
AVX512 = {"avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd"}
ZEN2 = AVX2 | {"sse4a", "sha_ni", "clwb"}
ZEN3 = ZEN2 | {"vaes", "vpclmulqdq"}
ZEN4 = ZEN3 | AVX512 | {"avx512_bf16", "gfni"}
CPUS = {
    "Zen 2": (ZEN2, "avx2"),
    "Zen 3": (ZEN3, "avx2"),
    "Zen 4": (ZEN4, "avx512"),
    "Zen 5": (ZEN4 | {"avx_vnni", "avx512_vp2intersect"}, "avx512"),
    "Piledriver": (SANDY_BRIDGE | {"f16c", "fma", "fma4", "xop", "abm", "bmi1"}, "avx_fma4"),
    "Core 2": (CORE2, "ssse3"),
    "Nehalem": (NEHALEM, "sse41"),
    "Sandy Bridge": (SANDY_BRIDGE, "avx"),
    "Ivy Bridge": (SANDY_BRIDGE | {"f16c"}, "avx_f16c"),
    "Alder Lake": (AVX2 | {"avx_vnni"}, "avx2"),
    "Ice Lake": (AVX2 | AVX512, "avx512"),
    "Zen 4 with AVX-512 hidden": (ZEN4 - AVX512, "avx2"),
    "Haswell with FMA hidden": (AVX2 - {"fma"}, "avx_f16c"),
    "Haswell with AVX hidden": (AVX2 - {"avx"}, "sse41"),
    "qemu64": ({"sse", "sse2", "pni", "cx16"}, "sse2"),
}


@pytest.mark.parametrize("name", CPUS)
def test_the_target_is_the_one_that_the_library_was_built_for(name):
    flags, library = CPUS[name]
    (file,) = (f for f in distribution("pocl-binary-distribution").files if f.name.endswith(f"gnu-{library}.bc"))
    built_for = {
        **{"sse2": "x86-64", "ssse3": "core2", "sse41": "penryn", "avx": "sandybridge", "avx_f16c": "ivybridge"},
        **{"avx_fma4": "bdver1", "avx2": "haswell", "avx512": "skylake-avx512"},
    }
    assert file.locate().is_file() and target_for(flags) == built_for[library]


def test_the_wheel_compiles_for_that_target():
    """The compiler's own macros show its target: SSE4A for an AMD one, and the width of its vectors."""
    widths = "#ifdef __AVX512F__\n#error 512\n#elif defined __AVX2__\n#error 256\n#else\n#error 128\n#endif\n"
    with Worker("wheel") as worker, pytest.raises(BuildError) as error:
        worker.build(Program("#ifdef __SSE4A__\n#error amd\n#endif\n" + widths))
    wanted = {"skylake-avx512": ["512"], "haswell": ["256"], "bdver1": ["amd", "128"]}
    assert re.findall(r": (amd|\d{3})$", str(error.value), re.M) == wanted.get(target_for(cpu_flags()), ["128"])
