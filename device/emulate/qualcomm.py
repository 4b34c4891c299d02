"""Qualcomm's additions to OpenCL C, in terms that clang has."""

import re

EXTENSION = "cl_qcom_reqd_sub_group_size"
"""Every Adreno offers it."""
# A wave is "half" or "full". The built-in function makes clang take the choice as a constant.
_LANES = "__builtin_constant_p(*wave) ? *wave == 'f' ? 128 : 64 : 0"
MACROS = {
    "qcom_reqd_sub_group_size(wave)": f"intel_reqd_sub_group_size({_LANES})",
    # Only this width has a name, so a shuffle within a part of a wave does not build.
    "CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM": "0",
    "qcom_sub_group_shuffle_xor(value,mask,width,otherwise)": "((void)(width), sub_group_shuffle_xor(value, mask))",
}
_PRAGMA = re.compile(r"#\s*pragma OPENCL EXTENSION cl_qcom_extra_vector_types\s*:\s*enable")
_UPPER = "ghijklmnopqrstuv"


def with_wide_vectors(text: str) -> str:
    """Spells out `float32`, whose components run from `s0` to `sv`, in a source that asks for it. Lines stay."""
    text, is_asked = _PRAGMA.subn("typedef float float32 __attribute__((ext_vector_type(32)));", text)
    if not is_asked:
        return text
    return re.sub(rf"\.s([{_UPPER}])\b", lambda found: f".hi.s{_UPPER.index(found[1]):x}", text)
