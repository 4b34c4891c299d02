// op: ops.py:same
// image_operands: input0=(4, INPUT0_LENGTH / 4) output=(4, OUTPUT_FEATURE_NUM / 4, OUTPUT_BATCH_NUM)
// arguments: input0, output
// global_size: OUTPUT_FEATURE_NUM / 4, OUTPUT_BATCH_NUM
// data: integers reals wide positive
__kernel void same(__read_only image1d_buffer_t input, __write_only image2d_t output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    write_imagef(output, (int2)(x, y), read_imagef(input, (int)(y * get_global_size(0) + x)));
}
