"""Counts the OpenCL files of llama.cpp that build on the default device, as they are and with the emulation.

    python benchmarks/llama_builds.py LLAMA_CPP [--plain] [FILE...]

A file counts if all its kernels compile and link together. No machine code is generated, which would take ten times
as long. Nothing is launched.
"""

import argparse
import re
import warnings
from collections import Counter
from pathlib import Path

import pyopencl as cl

from pitchspec.device.build.program import program_text
from pitchspec.device.build.reader import Reader
from pitchspec.device.build.template import Template
from pitchspec.device.emulate.emulation import emulation_of, uses_sub_groups
from pitchspec.device.errors import BuildError
from pitchspec.device.source.files import load_source, read_text
from pitchspec.device.source.options import parse_options
from pitchspec.device.worker.backend import Worker
from pitchspec.device.worker.discovery import handle_of

OPTIONS = "-cl-std=CL3.0 -cl-mad-enable -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math"
# What the host adds for the files that need more. Where it builds several variants, this is one of them.
DEFINES = {
    "dsv4_hc": "HC_VEC=4",
    "flash_attn": "DK=64 DV=64 BLOCK_M=64 BLOCK_N=32",
    "fwht": "SRC_TYPE=float",
    "gemv_noshuffle_q[148]_0_f32": "SIMDGROUP_WIDTH=64",
    "gemv_noshuffle_q4_0_f32_spec": "LINE_STRIDE_A=2048 BLOCK_STRIDE_A=16384",
}
# The host puts one of these files, which hold no kernel, before each file for that format.
TABLES = {
    **{f".*_{name}_": f"{name}_grid.cl" for name in ("iq2_s", "iq2_xs", "iq2_xxs", "iq3_s", "iq3_xxs", "iq4_xs")},
    ".*_iq1_[sm]_": "iq1_s_grid.cl",
}


def emulated(files, options, worker):
    parsed = parse_options(options)
    code = Reader(worker, Template(load_source(files), helpers=False), parsed.defines, parsed.flags).code({})
    emulation = emulation_of(code, worker.device, uses_sub_groups(code), non_uniform=False)
    return program_text([(code, {})], None, emulation, loose=False)


def main(worker):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("files", nargs="*", help="only these")
    parser.add_argument("--plain", action="store_true", help="without the emulation")
    given = parser.parse_args()
    folder, device = given.checkout / "ggml/src/ggml-opencl/kernels", worker.device
    context, counts = cl.Context([handle_of(device)]), Counter()
    warnings.simplefilter("ignore", cl.CompilerWarning)
    for path in [folder / name for name in given.files] or sorted(folder.glob("*.cl")):
        if path.name in TABLES.values():
            continue
        defines = [words for pattern, words in DEFINES.items() if re.match(pattern, path.stem)]
        options = [*OPTIONS.split(), *(f"-D{word}" for word in " ".join(defines).split())]
        tables = [folder / name for pattern, name in TABLES.items() if re.match(pattern, path.stem)]
        files = [(each, read_text(each)) for each in (*tables, path)]
        try:
            text = "".join(text for _, text in files) if given.plain else emulated(files, options, worker)
            kernels = cl.Program(context, text).build(options, cache_dir=False).num_kernels
        except (cl.Error, BuildError) as error:
            outcome = "do not build"
            print(path.name, next(iter(re.findall(r"error: .*", str(error))), str(error)[-200:])[:200], flush=True)
        else:
            outcome = "build" if kernels else "hold no kernel"
            if not kernels:
                print(path.name, "holds no kernel", flush=True)
        counts[outcome] += 1
    print(f"{device.label}: of {counts.total()} files,", ", ".join(f"{n} {what}" for what, n in counts.items()))


if __name__ == "__main__":
    with Worker() as default:
        main(default)
