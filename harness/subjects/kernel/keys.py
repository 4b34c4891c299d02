"""The keys of a kernel's header. Each is also a flag, so this file imports nothing: `--help` reads it."""

KEYS = {
    "op": "The op to check against: a name, or FILE.py[:NAME].",
    "op_parameters": "NAME=VALUE pairs that pin the op's parameters; a|b lists values, and any frees them.",
    "layouts": "OPERAND=LAYOUT pairs; a|b lists variants, and an operand's name ties to it.",
    "dtypes": "OPERAND=TYPE pairs, likewise: f16, bf16, f32, f64, i8 to i64, u8 to u64, bool.",
    "global_size": "Up to three C expressions, separated by commas.",
    "local_size": "Likewise, or none to leave it to the runtime.",
    "precondition": "A C expression that every case meets, or none.",
    "convention": "plain, cldnn or openvino.",
    "input_padding": "What input padding holds: any or zero.",
    "input_tail": "What an input's block tail holds: zero or any.",
    "output_tail": "What the output's block tail must be: zero, untouched or any.",
    "rounding": "Of conversions to integers: nearest_even or toward_zero.",
    "float_rounding": "Of stores to a narrower float: nearest_even or toward_zero.",
    "features": "Parts of the op to opt in to, such as activations or reverse.",
    "index_bits": "32, or 64 if offsets may pass 2^31 - 1.",
    "accumulator": "The type in which sums are kept: f32, f16 or f64.",
    "tolerance": "A factor on the error bound, from 1 to 10000.",
    "nan_policy": "any, or propagate to demand the op's NaNs.",
    "operation_order": "any, or as_written to demand the op's own order of operations.",
    "data": "The kinds of data that the kernel is good for, if not all.",
    "defines": "NAME=VALUE macros; a|b lists variants.",
    "include": "Folders in which to look for #include files.",
    "options": "Options for the OpenCL compiler.",
    "entry": "The kernel function, if the source has several.",
    "arguments": "What each argument is given: an operand, an expression or local(BYTES).",
    "like": "A built-in kernel whose host rules give the grid and the precondition.",
    "sub_group_size": "The width of emulated sub-groups.",
}
CUMULATIVE = ("op_parameters", "layouts", "dtypes", "defines", "include", "options")
"""These add to what was said before. Any other flag replaces the header's line."""
