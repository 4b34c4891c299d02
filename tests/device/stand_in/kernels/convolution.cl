// A convolution in the manner of clDNN's own kernels, with no header for pitchspec.

#include "include/include_all.cl"

KERNEL(convolution)(
    __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output,
    __global FILTER_TYPE* weights,
#if BIAS_TERM
    __global BIAS_TYPE* biases,
#endif
    uint split_idx)
{
    const uint x = get_global_id(0), y = get_global_id(1);
#if OUTPUT_BATCH_NUM == 1
    const uint f = get_global_id(2), b = 0;
#else
    const uint f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
#endif
#if GROUPED
    weights += split_idx * FILTER_LENGTH;
#if BIAS_TERM
    biases += split_idx * BIAS_LENGTH;
#endif
#endif
    input += split_idx * INPUT0_FEATURE_PITCH * FILTER_IFM_NUM;

    ACCUMULATOR_TYPE sum = UNIT_VAL_ZERO;
    for (uint i = 0; i < FILTER_IFM_NUM; ++i)
        for (uint j = 0; j < FILTER_SIZE_Y; ++j)
            for (uint k = 0; k < FILTER_SIZE_X; ++k) {
                const int row = y * STRIDE_SIZE_Y + j * DILATION_SIZE_Y - PADDING_SIZE_Y;
                const int column = x * STRIDE_SIZE_X + k * DILATION_SIZE_X - PADDING_SIZE_X;
                if (!FUNC_CALL(is_outside)(row, INPUT0_SIZE_Y) && !FUNC_CALL(is_outside)(column, INPUT0_SIZE_X))
                    sum += input[GET_DATA_INDEX(INPUT0, b, i, row, column)] * weights[GET_FILTER_INDEX(FILTER, f, i, j, k)];
            }
#if BIAS_TERM
    sum += biases[f];
#endif
    const uint group_start = split_idx * OUTPUT_FEATURE_PITCH * OUTPUT_FEATURE_NUM;
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x) + group_start] = ACTIVATION(sum, NL_M, NL_N);
}
