"""The optional features of OpenCL C 3.0 that the sanitizer and its stand-ins have."""

from collections.abc import Sequence

_FEATURES = (
    *("int64", "images", "read_write_images", "generic_address_space", "program_scope_global_variables"),
    *("atomic_order_acq_rel", "atomic_order_seq_cst", "atomic_scope_device", "atomic_scope_all_devices"),
)
_OF_EXTENSIONS = {"cl_khr_fp64": "fp64", "cl_khr_subgroups": "subgroups", "cl_khr_3d_image_writes": "3d_image_writes"}
_DOT_FEATURES = ("integer_dot_product_input_4x8bit", "integer_dot_product_input_4x8bit_packed")


def language_features(extensions: Sequence[str]) -> list[str]:
    """Gives the macros of the features that go with these extensions."""
    more = ["work_group_collective_functions", *(_DOT_FEATURES if "cl_khr_integer_dot_product" in extensions else ())]
    return [*clang_features(extensions), *(f"__opencl_c_{name}" for name in more)]


def clang_features(extensions: Sequence[str]) -> list[str]:
    """Gives the features that clang must be told of by name."""
    return [f"__opencl_c_{name}" for name in (*_FEATURES, *filter(None, map(_OF_EXTENSIONS.get, extensions)))]
