"""Plants one-line faults in a copy of ggml's kernels, and times `audit --kernel` on each.

    python benchmarks/planted_in_ggml.py path/to/llama.cpp

The faults are for llama-cpp-python 0.3.38. None shows on a dense, square tensor of two axes with default parameters.
A fault counts as found if the case of a finding passes without it.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The file, the kernel, and the first text after the kernel's name with what replaces it.
FAULTS = [
    ("mul", "mul", "i02 % ne12", "min(i02, ne12 - 1)"),
    ("mul", "mul", "i13*nb13", "i13*nb12"),
    ("cpy", "cpy_f16_f32", "i00*nb00", "i00*2"),
    ("cpy", "cpy_f16_f32", "n / ne0 % ne1", "n / ne00 % ne1"),
    ("get_rows", "get_rows_f16", "i03 = i12", "i03 = 0"),
    ("set_rows", "set_rows_f16_i64", "fastmod(i02, ne11)", "i02"),
    ("norm", "norm", "i02*nb02", "i02*ne01*nb01"),
    ("norm", "norm", "sqrt(variance + eps)", "sqrt(variance + 1e-5f)"),
    ("rms_norm", "rms_norm", "i01*nb01", "i01*ne00*4"),
    ("softmax_4_f32", "soft_max_4", "n_head_log2) + 1", "n_head_log2) + 2"),
    ("softmax_4_f32", "soft_max_4", ": -INFINITY", ": 0.0f"),
    ("rope", "rope_neox_f32", "src[n_dims/2]", "src[ne0/2]"),
    ("rope", "rope_neox_f32", "src2[ic]", "src2[0]"),
    ("im2col_f32", "im2col_f32", "ky * d1", "ky * d0"),
    ("pad", "pad", "ne2 - rp2", "ne2 - lp2"),
    ("glu", "swiglu", "get_group_id(0)*nb11", "get_group_id(0)*nb01"),
    ("sum_rows", "sum_rows_f32", "i0 < ne00", "i0 < min(ne00, 4096)"),
    ("mul_mv_f16_f32", "mul_mat_f16_f32", "(i13/r3)", "(i13/r2)"),
    ("argsort", "argsort_f32_i32", "if (col < ne00)", "if (col < ne00_pad)"),
    ("tanh", "tanh_f32_nc", "src0 + offset0", "src0 + offsetd"),
    ("ssm_conv", "ssm_conv_f32_f32", "i3*nb02", "i3*nb2"),
    ("mul_mm_f32_f32_l4_lm", "mul_mm_f32_f32_l4_lm", "ir*BM + loadc_a + l < ne01", "true"),
    ("add_id", "add_id", "i2*nb21", "i2*ne1*4"),
    ("upscale", "upscale_bilinear", "(long)ne00_src - 1));\n\n", "(long)ne00_src));\n\n"),
]


def planted(text, kernel, old, new):
    start = text.index(f"void kernel_{kernel}(")
    assert old in text[start:], (kernel, old)
    return text[:start] + text[start:].replace(old, new, 1)


def audit(copy, *flags):
    """The cases of its findings."""
    report = Path(copy, "report.json")
    command = [Path(sys.executable).with_name("pitchspec"), "audit", "ggml", copy, *flags, "--json", report]
    subprocess.run(command, capture_output=True)
    return [finding["case"] for result in json.loads(report.read_text())["results"] for finding in result["findings"]]


def main(checkout):
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(Path(checkout, "ggml"), Path(copy, "ggml"))
        caught = 0
        for file, kernel, old, new in FAULTS:
            path = Path(copy, f"ggml/src/ggml-opencl/kernels/{file}.cl")
            text, start = path.read_text(), time.monotonic()
            path.write_text(planted(text, kernel, old, new))
            cases = audit(copy, "--kernel", f"kernel_{kernel}")
            seconds = time.monotonic() - start
            path.write_text(text)
            is_found = any(not audit(copy, "--case", case) for case in cases)  # ggml has faults of its own.
            caught += is_found
            print(f"{'found' if is_found else 'missed'} in {seconds:3.0f} s: {kernel}, {new.strip()}", flush=True)
    print(f"{caught} of {len(FAULTS)} found")


if __name__ == "__main__":
    main(sys.argv[1])
