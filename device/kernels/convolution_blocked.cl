// op: convolution
// layouts: weights=os_iyx_osv16|os_iyx_osv32|os_iyx_osv64
// features: input_offset output_size per_output_bias activations post_ops
// global_size: ceil_div(OUTPUT_SIZE_X, 4), OUTPUT_SIZE_Y, ceil_div(OUTPUT_FEATURE_NUM, 16) * OUTPUT_BATCH_NUM
// precondition: FILTER_ARRAY_NUM == 1 || FILTER_OFM_NUM / FILTER_ARRAY_NUM % 16 == 0

// A work-item keeps 4 columns of 16 output features in vector registers. Data is in any plain layout.

#include "epilogue.h"

#define COLUMNS 4

KERNEL(convolution_blocked)(
    const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output, const __global float* weights BIASES_PARAMETER)
{
    const int slices = (OUTPUT_FEATURE_NUM + 15) / 16;
    const int left = get_global_id(0) * COLUMNS, y = get_global_id(1);
    const int first = get_global_id(2) % slices * 16, b = get_global_id(2) / slices;
    const int first_input = first / (FILTER_OFM_NUM / FILTER_ARRAY_NUM) * FILTER_IFM_NUM;
    const int weights_step = FILTER_GET_INDEX(0, 1, 0, 0);

    float16 sums[COLUMNS];
    for (int c = 0; c < COLUMNS; ++c)
        sums[c] = 0;
    for (int j = 0; j < FILTER_SIZE_Y; ++j) {
        const int row = y * STRIDE_SIZE_Y - PADDING_SIZE_Y + j * DILATION_SIZE_Y;
        if (row < 0 || row >= INPUT0_SIZE_Y)
            continue;
        for (int k = 0; k < FILTER_SIZE_X; ++k) {
            const int start = left * STRIDE_SIZE_X - PADDING_SIZE_X + k * DILATION_SIZE_X;
            const __global float* tap = weights + FILTER_GET_INDEX(first, 0, j, k);
            for (int i = 0; i < FILTER_IFM_NUM; ++i) {
                const float16 filters = vload16(0, tap + i * weights_step);
                const int line = GET_DATA_INDEX(INPUT0, b, first_input + i, row, 0);
                #pragma unroll
                for (int c = 0; c < COLUMNS; ++c) {
                    const int column = start + c * STRIDE_SIZE_X;
                    if (column >= 0 && column < INPUT0_SIZE_X)
                        sums[c] += INPUT0_LOAD(input, line + column * INPUT0_X_PITCH) * filters;
                }
            }
        }
    }

    float lanes[COLUMNS * 16];
    for (int c = 0; c < COLUMNS; ++c)
        vstore16(sums[c], c, lanes);
    for (int f = first; f < min(first + 16, OUTPUT_FEATURE_NUM); ++f)
        for (int x = left; x < min(left + COLUMNS, OUTPUT_SIZE_X); ++x) {
            const float sum = lanes[(x - left) * 16 + f - first];
            finish(output, GET_DATA_INDEX(OUTPUT, b, f, y, x), sum + BIAS_AT(0, b, f, y, x));
        }
}
