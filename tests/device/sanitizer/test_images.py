import numpy as np
import pytest

from pitchspec.device.causes import Cause
from pitchspec.device.images import Image
from pitchspec.device.launch import Buffer, Call, Launch, Program

READS, WRITES = ("read_only image2d_t", "float"), ("int", "write_only image2d_t")
ADDRESSING = "CLAMP", "CLAMP_TO_EDGE", "REPEAT", "MIRRORED_REPEAT"


def image(dtype=np.float32, channels=1):
    return Buffer(np.arange(1, 16 * channels + 1).astype(dtype), image=Image.dense(np.dtype(dtype), 4, 4, channels))


@pytest.mark.parametrize("smoothing", ["NEAREST", "LINEAR"])
def test_samplers_agree_with_the_device(sanitizer, backends, smoothing):
    samplers = (f"CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_{smoothing} | CLK_ADDRESS_{mode}" for mode in ADDRESSING)
    reads = "".join(
        f"const sampler_t s{n} = {sampler}; y[4 * i + {n}] = read_imagef(x, s{n}, at[i]);"
        for n, sampler in enumerate(samplers)
    )
    text = f"""kernel void k(read_only image2d_t x, global float2* at, global float4* y) {{ int i = get_global_id(0);
        {reads} }}"""
    places = np.random.default_rng(0).uniform(-1.5, 2.5, 200).astype(np.float32)
    buffers = [image(channels=4), Buffer(places), Buffer(np.zeros(1600, np.float32))]
    launch = Launch(buffers, [Call(Program(text), "k", [0, 1, 2], (100,), None)])
    ours, theirs = sanitizer.launch(launch, 20), backends.main.launch(launch, 20)
    assert ours.reports == []
    np.testing.assert_allclose(ours.buffers[2], theirs.buffers[2], atol=1e-4)


def test_only_a_sampler_defines_a_read_outside(planted):
    body = """const sampler_t s = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        y[i] = fabs(fault ? read_imagef(x, (int2)(4, 0)) : read_imagef(x, s, (int2)(4, 0))).x;"""
    (report,) = planted(body, x=image(np.float16), types=READS)
    assert (report.kind, report.name) == ("invalid_read", "x")


def test_an_image_of_a_buffer_ends_with_it(planted):
    x, types = (
        image(np.int8, 4)._replace(image=Image.dense(np.dtype("i1"), 16, 0, 4)),
        ("read_only image1d_buffer_t", "int"),
    )
    assert [report.kind for report in planted("y[i] = read_imagei(x, i + fault).w;", x=x, types=types)] == [
        "invalid_read"
    ]


def test_a_write_saturates_and_is_checked(run, planted):
    body = "write_imageui(y, (int2)(i % 4 + fault, i / 4), 20 * i);"
    assert run(body, y=image(np.uint8), types=WRITES).y.tolist() == [min(20 * i, 255) for i in range(16)]
    assert [report.kind for report in planted(body, y=image(np.uint8), types=WRITES)] == ["invalid_write"]


def test_writes_to_one_pixel_race(planted):
    reports = planted("write_imageh(y, (int2)(i % 4, fault ? 0 : i / 4), (half4)i);", y=image(np.float16), types=WRITES)
    assert {report.kind for report in reports} == {"data_race"}


def test_any_bits_pass_through_an_image_of_halves(sanitizer):
    text = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(read_only image1d_buffer_t x, write_only image1d_buffer_t y, global ushort4* z) {
        int i = get_global_id(0); half4 v = read_imageh(x, i); write_imageh(y, i, v); z[i] = as_ushort4(v); }"""
    bits, form = np.arange(2**16).astype("u2"), Image.dense(np.dtype("f2"), 2**14, 0, 4)
    buffers = [Buffer(bits, image=form), Buffer(0 * bits, image=form), Buffer(0 * bits)]
    outcome = sanitizer.launch(Launch(buffers, [Call(Program(text), "k", [0, 1, 2], (2**14,), None)]), 20)
    assert outcome.reports == [] and outcome.buffers[1].tolist() == outcome.buffers[2].tolist() == bits.tolist()


def test_a_read_must_suit_the_format(planted):
    body = "y[i] = fault ? read_imagei(x, (int2)0).x : read_imagef(x, (int2)0).x;"
    assert [report.cause for report in planted(body, x=image(), types=READS)] == [Cause.wrong_image_format]


def test_a_block_read_clamps_only_pixels_of_four_bytes(run, planted):
    types = "read_only image2d_t", "int"
    outcome = run("y[i] = intel_sub_group_block_read(x, (int2)(8, 1));", x=image(np.uint32), types=types)
    assert (outcome.reports, outcome.y.tolist()) == ([], [7, 8, 8, 8] * 4)
    body = "uchar v = intel_sub_group_block_read_uc(x, (int2)(2, 1)); if (lane < 2 + fault) y[i] = v;"
    assert [report.cause for report in planted(body, x=image(np.uint8), types=types)] == [Cause.block_beyond_image]
