// op: convolution
// layouts: input0=bfyx output=bfyx weights=oiyx
// dtypes: input0=f32 output=f32 weights=f32 biases=f32
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: INPUT0_FEATURE_NUM == FILTER_IFM_NUM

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
    const ushort filter = f * FILTER_OFM_PITCH;

    float sum = 0.0f;
    for (int t = 0; t < taps; ++t) {
        const int ky = t / (int)FILTER_SIZE_X, kx = t % (int)FILTER_SIZE_X;
        const int iy = y * STRIDE_SIZE_Y + ky * DILATION_SIZE_Y - PADDING_SIZE_Y;
        const int ix = x * STRIDE_SIZE_X + kx * DILATION_SIZE_X - PADDING_SIZE_X;
        if ((uint)iy >= (uint)INPUT0_SIZE_Y || (uint)ix >= (uint)INPUT0_SIZE_X)
            continue;
        for (int c = 0; c < depth; ++c)
            sum += input[GET_DATA_INDEX(INPUT0, b, c, iy, ix)] * weights[filter + c * taps + t];
    }
#if BIAS_TERM
    sum += biases[f];
#endif
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = sum;
}
