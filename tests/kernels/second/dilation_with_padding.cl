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
    const int top = y * STRIDE_SIZE_Y - PADDING_SIZE_Y;
    const int first_row = max(0, -top);

    float sum = 0.0f;
    for (int ky = first_row; ky < (int)FILTER_SIZE_Y; ++ky) {
        const int iy = top + ky * DILATION_SIZE_Y;
        if (iy >= (int)INPUT0_SIZE_Y)
            break;
        for (int kx = 0; kx < (int)FILTER_SIZE_X; ++kx) {
            const int ix = x * STRIDE_SIZE_X + kx * DILATION_SIZE_X - PADDING_SIZE_X;
            if ((uint)ix >= (uint)INPUT0_SIZE_X)
                continue;
            const __global float* w = weights + f * FILTER_OFM_PITCH + ky * FILTER_Y_PITCH + kx;
            for (int c = 0; c < (int)FILTER_IFM_NUM; ++c)
                sum += input[GET_DATA_INDEX(INPUT0, b, c, iy, ix)] * w[c * FILTER_IFM_PITCH];
        }
    }
#if BIAS_TERM
    sum += biases[f];
#endif
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = sum;
}
