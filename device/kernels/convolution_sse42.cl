// op: convolution
// layouts: input0=nChw8c output=nChw8c weights=gOIhw8i8o
// features: post_ops
// input_tail: any
// global_size: OUTPUT_SIZE_Y, ceil_div(FILTER_OFM_NUM, 32), FILTER_ARRAY_NUM * OUTPUT_BATCH_NUM
// precondition: !SUM_AFTER && OUTPUT_PAD_BEFORE_FEATURE_NUM == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0
//     && FILTER_OFM_NUM * FILTER_ARRAY_NUM == OUTPUT_FEATURE_NUM && (FILTER_ARRAY_NUM == 1 || FILTER_OFM_NUM % 8 == 0)
//     && (!INPUT0_SIMPLE || FILTER_IFM_NUM == 3)

// The shape of mkl-dnn's SSE4.2 convolution, in vectors of 8. A work-item is one of its work items: an output row
// of up to 4 channel blocks. It makes one pass for each input block, and keeps its sums in the output between them.
// A flat source (nchw or nhwc, with [g]Ohwi8o weights) has a single block of 3 channels.

#define UR_W 3
#define OC_BLOCKING 4

// With these fields, a tensor's index macro serves its 1-D and 2-D formats, with groups or without.
struct place { int g, b, f, o, i, y, x; };

static int source_index(int b, int f, int y, int x)
{
    const struct place at = {0, b, f, 0, 0, y, x};
    return INPUT0_INDEX_OF(at);
}

static int weights_index(int g, int o, int i, int y, int x)
{
    const struct place at = {g, 0, 0, o, i, y, x};
    return FILTER_INDEX_OF(at);
}

static int output_index(int b, int f, int y, int x)
{
    const struct place at = {0, b, f, 0, 0, y, x};
    return OUTPUT_INDEX_OF(at);
}

static int rows_lost(int overhang)
{
    return (max(0, overhang) + DILATION_SIZE_Y - 1) / DILATION_SIZE_Y;
}

KERNEL(convolution_sse42)(
    const __global float* input, __global float* output, const __global float* weights
#if BIAS_TERM
    , const __global float* biases
#endif
)
{
    const int y = get_global_id(0), first = get_global_id(1) * OC_BLOCKING * 8;
    const int g = get_global_id(2) % FILTER_ARRAY_NUM, b = get_global_id(2) / FILTER_ARRAY_NUM;
    const int blocks = min(OC_BLOCKING, (FILTER_OFM_NUM - first + 7) / 8), f = g * FILTER_OFM_NUM + first;
    // A flat source's groups start at their own channels too (K12).
    const int group_start = g * FILTER_IFM_NUM;
    const int top = y * STRIDE_SIZE_Y - PADDING_SIZE_Y;
    const int first_row = rows_lost(-top);
    const int end_row = FILTER_SIZE_Y - rows_lost(top + (FILTER_SIZE_Y - 1) * DILATION_SIZE_Y + 1 - INPUT0_SIZE_Y);
    const int column_step = source_index(0, 0, 0, 1) - source_index(0, 0, 0, 0);
    const int block_step = weights_index(0, 8, 0, 0, 0);

    for (int block_start = 0; block_start < FILTER_IFM_NUM; block_start += 8)
        for (int left = 0; left < OUTPUT_SIZE_X; left += UR_W) {
            const int block_end = min(block_start + 8, FILTER_IFM_NUM), width = min(UR_W, OUTPUT_SIZE_X - left);
            const bool is_first = block_start == 0, is_last = block_end == FILTER_IFM_NUM;
            float8 sums[OC_BLOCKING][UR_W];
            for (int n = 0; n < blocks; ++n) {
                float bias[8] = {0, 0, 0, 0, 0, 0, 0, 0};
#if BIAS_TERM
                for (int lane = 0; is_first && lane < min(8, OUTPUT_FEATURE_NUM - f - 8 * n); ++lane)
                    bias[lane] = biases[f + 8 * n + lane];
#endif
                for (int u = 0; u < width; ++u) {
                    sums[n][u] = vload8(0, bias);
                    if (!is_first || SUM_BEFORE)
                        sums[n][u] += (is_first ? SUM_SCALE : 1)
                                    * vload8(0, output + output_index(b, f + 8 * n, y, left + u));
                }
            }

            for (int j = first_row; j < end_row; ++j)
                for (int i = block_start; i < block_end; ++i) {
                    const __global float* line = input + source_index(b, group_start + i, top + j * DILATION_SIZE_Y, 0);
                    for (int k = 0; k < FILTER_SIZE_X; ++k) {
                        const __global float* tap = weights + weights_index(g, first, i, j, k);
                        for (int u = 0; u < width; ++u) {
                            const int column = (left + u) * STRIDE_SIZE_X - PADDING_SIZE_X + k * DILATION_SIZE_X;
                            if (column >= 0 && column < INPUT0_SIZE_X)
                                for (int n = 0; n < blocks; ++n)
                                    sums[n][u] += line[column * column_step] * vload8(0, tap + n * block_step);
                        }
                    }
                }

            for (int n = 0; n < blocks; ++n)
                for (int u = 0; u < width; ++u) {
                    const float8 sum = sums[n][u], value = is_last ? ACTIVATION(sum, NL_M, NL_N) : sum;
                    // Excess channels are zero afterwards, whatever the function makes of zero.
                    const int8 is_channel = f + 8 * n + (int8)(0, 1, 2, 3, 4, 5, 6, 7) < OUTPUT_FEATURE_NUM;
                    vstore8(select((float8)0, value, is_channel), 0, output + output_index(b, f + 8 * n, y, left + u));
                }
        }
}
