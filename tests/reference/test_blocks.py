"""The block formats, against the `gguf` package and ggml's own code."""

import ctypes

import gguf
import numpy as np
import pytest

from pitchspec.harness.subjects.libraries.ggml.build import install
from pitchspec.reference import SpecError
from pitchspec.reference.blocks import BLOCK_FORMATS
from pitchspec.reference.elements import element_type


@pytest.mark.rule("block.value")
@pytest.mark.parametrize("name", [name for name in BLOCK_FORMATS if name not in ("q1_0", "q2_0")])
def test_any_bits_unpack_as_in_gguf(name):
    form, theirs, random = BLOCK_FORMATS[name], gguf.GGMLQuantizationType[name.upper()], np.random.default_rng(0)
    assert (form.elements, form.size) == gguf.GGML_QUANT_SIZES[theirs]
    items = form.pack(random.integers(0, 256, (50, form.size)), random.normal(size=(50, 2)))
    value, mass = form.unpack(items)
    expected = gguf.dequantize(items[:, None].view(np.uint8), theirs)
    np.testing.assert_array_equal(value.astype(np.float32), expected)
    assert (mass >= abs(value)).all()


@pytest.mark.slow
@pytest.mark.usefixtures("layered_runtime")
@pytest.mark.parametrize("name", BLOCK_FORMATS)
def test_any_bits_unpack_as_in_ggml(name, llama_cpp):
    ggml = ctypes.CDLL(str(install(llama_cpp).location / "libggml-base.so"))
    form, random = BLOCK_FORMATS[name], np.random.default_rng(1)
    items = form.pack(random.integers(0, 256, (50, form.size)), random.normal(size=(50, 2)))
    expected = np.zeros((50, form.elements), np.float32)
    dequantise = ggml[f"dequantize_row_{name.replace('_k', '_K')}"]
    dequantise(items.ctypes, expected.ctypes, ctypes.c_int64(expected.size))
    np.testing.assert_array_equal(form.unpack(items)[0].astype(np.float32), expected)


@pytest.mark.rule("block.input")
def test_nothing_is_quantised_unasked():
    with pytest.raises(SpecError, match="many ways to quantise"):
        element_type("q4_0").convert([1.0])
