// op: convolution
// layouts: input0=yxfb output=yxfb weights=yxio
// dtypes: input0=f32 output=f32 weights=f32 biases=f32
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

KERNEL(convolution)(
    const __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output,
    const __global FILTER_TYPE* weights
#if BIAS_TERM
    , const __global BIAS_TYPE* biases
#endif
    )
{
    const int f = get_global_id(0);
    const int x = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int depth = FILTER_IFM_NUM, taps = FILTER_SIZE_Y * FILTER_SIZE_X;
    const int start = f / (int)(FILTER_OFM_NUM / (INPUT0_FEATURE_NUM / depth)) * depth;

    float sum = 0.0f;
    for (int t = taps - 1; t >= 0; --t) {
        const int ky = t / (int)FILTER_SIZE_X, kx = t % (int)FILTER_SIZE_X;
        const int iy = y * STRIDE_SIZE_Y + ky * DILATION_SIZE_Y - PADDING_SIZE_Y;
        const int ix = x * STRIDE_SIZE_X + kx * DILATION_SIZE_X - PADDING_SIZE_X;
        if ((uint)iy >= (uint)INPUT0_SIZE_Y || (uint)ix >= (uint)INPUT0_SIZE_X)
            continue;
        const __global float* src = input + (GET_DATA_INDEX(INPUT0, b, start, iy, ix));
        const __global float* w = weights + f * FILTER_OFM_PITCH + ky * FILTER_Y_PITCH + kx * FILTER_X_PITCH;
        for (uint c = depth; c-- > 0;)
            sum = fma(src[c * INPUT0_FEATURE_PITCH], w[c * FILTER_IFM_PITCH], sum);
    }
#if BIAS_TERM
    sum += biases[f];
#endif
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = sum;
}
