// op: convolution
// layouts: input0=bfyx output=byxf weights=os_iyx_osv32
// dtypes: input0=f32 output=f32 weights=f32 biases=f32
// global_size: (OUTPUT_FEATURE_NUM + 3) / 4, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: INPUT0_FEATURE_NUM == FILTER_IFM_NUM

#if BIAS_TERM
#define START(f) biases[f]
#else
#define START(f) 0.0f
#endif

KERNEL(convolution)(
    const __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output,
    const __global FILTER_TYPE* weights
#if BIAS_TERM
    , const __global BIAS_TYPE* biases
#endif
    )
{
    const int f = get_global_id(0) * 4;
    const int x = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int depth = FILTER_IFM_NUM, taps = FILTER_SIZE_Y * FILTER_SIZE_X;
    const int left = (int)OUTPUT_FEATURE_NUM - f;
    const __global float* block = weights + f / 32 * depth * taps * 32 + f % 32;

    float4 sum;
    sum.s0 = START(f);
    if (left > 1) sum.s1 = START(f + 1);
    if (left > 2) sum.s2 = START(f + 2);
    if (left > 3) sum.s3 = START(f + 3);
    for (int t = 0; t < taps; ++t) {
        const int ky = t / (int)FILTER_SIZE_X, kx = t % (int)FILTER_SIZE_X;
        const int iy = y * STRIDE_SIZE_Y + ky * DILATION_SIZE_Y - PADDING_SIZE_Y;
        const int ix = x * STRIDE_SIZE_X + kx * DILATION_SIZE_X - PADDING_SIZE_X;
        if ((uint)iy >= (uint)INPUT0_SIZE_Y || (uint)ix >= (uint)INPUT0_SIZE_X)
            continue;
        for (int c = 0; c < depth; ++c) {
            const float4 v = input[GET_DATA_INDEX(INPUT0, b, c, iy, ix)];
            sum = mad(v, vload4(0, block + (c * taps + t) * 32), sum);
        }
    }
    __global float* dst = output + (GET_DATA_INDEX(OUTPUT, b, f, y, x));
    dst[0] = sum.s0;
    if (left > 1) dst[1] = sum.s1;
    if (left > 2) dst[2] = sum.s2;
    if (left > 3) dst[3] = sum.s3;
}
