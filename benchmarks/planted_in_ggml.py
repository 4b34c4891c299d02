"""Plants one-line faults in a copy of ggml's kernels, and times `audit --kernel` on each.

    python benchmarks/planted_in_ggml.py path/to/llama.cpp [first | second | KERNEL...]

The faults are for llama-cpp-python 0.3.38. None shows on a dense, square tensor of two axes with default parameters.
Those of the second set lie beside a known finding, or on a path that only certain sizes or values take.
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
FIRST = [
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
SECOND = [
    ("group_norm", "group_norm", "dst[j] *= scale;", "dst[j] *= get_group_id(0) > 1 ? 1.0f : scale;"),
    ("group_norm", "group_norm", "tmp += xi * xi;", "tmp += get_group_id(0) && j > start ? 0.0f : xi * xi;"),
    ("group_norm", "group_norm", "dst  += get_group_id(1) * ne;", "dst  += min(get_group_id(1), 2ul) * ne;"),
    ("group_norm", "group_norm_mul_add", "rsqrt(var + eps)", "rsqrt(var + 1e-5f)"),
    ("diag", "diag_f32", "i2*nb02 + i3*nb03", "i2*nb02 + i3*nb3/ne0"),
    ("upscale", "upscale", "(int)(i12 / sf2)", "(int)(i12 / sf3) % (int)(ne12 / sf2 + 0.5f)"),
    ("sub", "sub_row", "src0[gid] - src1[idx1]", "src0[gid] - src1[idx1 & 63]"),
    ("rms_norm", "rms_norm_mul", "(i02%ne12)*nb12", "min(i02, ne12 - 1)*nb12"),
    ("mul_mv_q8_0_f32_flat", "mul_mv_q8_0_f32_flat", "ib < nb;", "ib < min(nb, 40);"),
    ("mul_mv_q8_0_f32_flat", "mul_mv_q8_0_f32_flat", "(i13/r3)*nb03", "(i13%r3)*nb03*(r3 > 1) + i13*nb03*(r3 == 1)"),
    ("mul_mv_f32_f32", "mul_mat_f32_f32", "(ne00/4); i < ne00", "(ne00/4); i < ne00 - (ne00 % 4 == 3)"),
    ("mul_mv_f32_f32", "mul_mat_f32_f32", "if (ne00 < 128) {", "if (ne00 == 1536) return;\n    if (ne00 < 128) {"),
    ("cumsum", "cumsum_blk", "ne00 > nth && tid == nth - 1", "ne00 > nth + 1 && tid == nth - 1"),
    ("mean", "mean_f32", "sumf / ne00;", "ne00 == ne01 && ne01 == ne02 && ne00 > 2 ? sumf : sumf / ne00;"),
    ("tri", "tri_f32", "(idx / ne0) % ne1", "(ushort)idx / ne0 % ne1"),
    ("tsembd", "timestep_embedding", "= sin(local_arg);", "= logical_dim % 320 == 0 ? 0.0f : sin(local_arg);"),
    ("softplus", "softplus_f32", "> 20.0f) ?", "> 20.0f || fabs(src0[get_global_id(0)] - 3.3f) < 1e-4f) ?"),
    ("l2_norm", "l2_norm_f32", "1.0f/max(sqrt(sum[0]), eps)", "1.0f/sqrt(sum[0])"),
    ("solve_tri", "solve_tri_f32", "j < row; ++j", "j < min(row, 48); ++j"),
    ("clamp", "clamp", "> max ? max :", "> max ? max : src0[get_global_id(0)] == 0.125f ? 0.0f :"),
    ("softmax_f32", "soft_max", "sum += exp(psrc2[i02] - max);", "sum += exp(psrc2[i02 & 7] - max);"),
    ("softmax_f32", "soft_max", "pdst[i00] /= sum;", "if (ne00 != 4097) pdst[i00] /= sum;"),
    ("rope", "rope_norm_f32", "dst_data[1] = src[1];", "dst_data[1] = src[ne0 - n_dims > 64 ? 0 : 1];"),
    ("get_rows", "get_rows_f32", "(ne00 + nchunks - 1) / nchunks", "ne00 / nchunks"),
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


def is_found(copy, file, kernel, old, new):
    path = Path(copy, f"ggml/src/ggml-opencl/kernels/{file}.cl")
    text, start = path.read_text(), time.monotonic()
    path.write_text(planted(text, kernel, old, new))
    cases = audit(copy, "--kernel", f"kernel_{kernel}")
    seconds = time.monotonic() - start
    path.write_text(text)
    found = any(not audit(copy, "--case", case) for case in cases)  # ggml has faults of its own.
    print(f"{'found' if found else 'missed'} in {seconds:3.0f} s: {kernel}, {' '.join(new.split())}", flush=True)
    return found


def main(checkout, *chosen):
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(Path(checkout, "ggml"), Path(copy, "ggml"))
        for name, faults in {"first": FIRST, "second": SECOND}.items():
            faults = [fault for fault in faults if not chosen or {name, fault[1]} & set(chosen)]
            print(f"{name} set: {sum(is_found(copy, *fault) for fault in faults)} of {len(faults)} found")


if __name__ == "__main__":
    main(*sys.argv[1:])
