// op: convolution
// layouts: input0=bfyx output=bfyx weights=oiyx
// dtypes: input0=f32
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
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
    const int x = get_global_id(0), y = get_global_id(1);
    const int o = (int)get_global_id(2) % OUTPUT_FEATURE_NUM, b = (int)get_global_id(2) / OUTPUT_FEATURE_NUM;
    const int groups = INPUT0_FEATURE_NUM / FILTER_IFM_NUM;
    const int first_feature = o / (FILTER_OFM_NUM / groups) * FILTER_IFM_NUM;
    float sum = 0;
    for (int j = 0; j < FILTER_SIZE_Y; ++j) {
        for (int k = 0; k < FILTER_SIZE_X; ++k) {
            const int row = y * STRIDE_SIZE_Y + j * DILATION_SIZE_Y - PADDING_SIZE_Y;
            const int column = x * STRIDE_SIZE_X + k * DILATION_SIZE_X - PADDING_SIZE_X;
            // A tap outside the input counts as zero. The buffer's own padding may hold anything.
            if (row < 0 || row >= INPUT0_SIZE_Y || column < 0 || column >= INPUT0_SIZE_X)
                continue;
            for (int i = 0; i < FILTER_IFM_NUM; ++i)
                sum += input[GET_DATA_INDEX(INPUT0, b, first_feature + i, row, column)]
                     * weights[GET_FILTER_INDEX(FILTER, o, i, j, k)];
        }
    }
#if BIAS_TERM
    sum += biases[o];
#endif
    output[GET_DATA_INDEX(OUTPUT, b, o, y, x)] = sum;
}
