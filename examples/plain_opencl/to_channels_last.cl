/* Plain OpenCL C, which knows none of pitchspec's macros.
 *
 * op: reorder
 * layouts: input0=nchw output=nhwc
 * entry: to_channels_last
 * arguments: input0, output, INPUT0_FEATURE_NUM, INPUT0_SIZE_Y * INPUT0_SIZE_X
 * global_size: INPUT0_SIZE_Y * INPUT0_SIZE_X, INPUT0_BATCH_NUM
 */

__kernel void to_channels_last(__global const float* source, __global float* target, int channels, int pixels)
{
    const int pixel = get_global_id(0), image = get_global_id(1);
    for (int c = 0; c < channels; ++c)
        target[(image * pixels + pixel) * channels + c] = source[(image * channels + c) * pixels + pixel];
}
