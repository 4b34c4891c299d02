// op: convolution
// layouts: input0=fyxb output=bfyx weights=oiyx
// dtypes: input0=f32 output=f32 weights=f32 biases=f32
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: INPUT0_FEATURE_NUM == FILTER_IFM_NUM

bool in_image(int iy, int ix)
{
    return (uint)iy < (uint)INPUT0_SIZE_Y && (uint)ix < (uint)INPUT0_SIZE_X;
}

float window(const __global INPUT0_TYPE* input, int b, int y, int x, int k)
{
    const int taps = FILTER_SIZE_Y * FILTER_SIZE_X;
    const int c = k / taps, t = k % taps;
    const int ky = t / (int)FILTER_SIZE_X, kx = t % (int)FILTER_SIZE_X;
    const int iy = y * STRIDE_SIZE_Y + ky * DILATION_SIZE_Y - PADDING_SIZE_Y;
    const int ix = x * STRIDE_SIZE_X + kx * DILATION_SIZE_X - PADDING_SIZE_X;
    return in_image(iy, ix) ? input[GET_DATA_INDEX(INPUT0, b, c, iy, ix)] : 0.0f;
}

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
    const int count = FILTER_IFM_NUM * FILTER_SIZE_Y * FILTER_SIZE_X;

    float stack[32];
    int height = 0;
    for (int k = 0; k < count; ++k) {
        float term = window(input, b, y, x, k) * weights[f * count + k];
        for (int carry = k; carry & 1; carry >>= 1)
            term += stack[--height];
        stack[height++] = term;
    }
    float sum = 0.0f;
    while (height > 0)
        sum += stack[--height];
#if BIAS_TERM
    sum += biases[f];
#endif
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = sum;
}
