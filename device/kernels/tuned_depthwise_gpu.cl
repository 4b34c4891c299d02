// op: convolution
// layouts: input0=b_fs_yx_fsv16 output=input0 weights=os_iyx_osv16
// dtypes: input0=f32
// defines: ROWS=2 ITEMS=128
// input_tail: any
// global_size: align(4 * OUTPUT_SIZE_X * ceil_div(OUTPUT_SIZE_Y, ROWS) * ceil_div(OUTPUT_FEATURE_NUM, 16) * OUTPUT_BATCH_NUM, ITEMS)
// local_size: ITEMS
// precondition: FILTER_IFM_NUM == 1 && FILTER_OFM_NUM == INPUT0_FEATURE_NUM && INPUT0_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0

// A work-item computes four features of ROWS pixels, one above the other, whose windows share their loads.
// Neighbouring work-items read and write neighbouring memory.

#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)

KERNEL(tuned_depthwise_gpu)(
    const __global float4* restrict input, __global float4* restrict output, const __global float4* restrict weights
#if BIAS_TERM
    , const __global float* restrict biases
#endif
)
{
    const uint bands = (OUTPUT_SIZE_Y + ROWS - 1) / ROWS, blocks = (OUTPUT_FEATURE_NUM + 15) / 16;
    const uint id = get_global_id(0), band = id / 4 / OUTPUT_SIZE_X, plane = band / bands;
    const int x = id / 4 % OUTPUT_SIZE_X, y = band % bands * ROWS;
    const int f = plane % blocks * 16 + id % 4 * 4, b = plane / blocks;
    if (b >= OUTPUT_BATCH_NUM)
        return;

    float bias[4] = {0};
#if BIAS_TERM
    EACH(lane, 4) bias[lane] = biases[min(f + lane, OUTPUT_FEATURE_NUM - 1)];
#endif
    float4 sums[ROWS];
    EACH(p, ROWS) sums[p] = (float4)(bias[0], bias[1], bias[2], bias[3]);

    const int top = y * STRIDE_SIZE_Y - PADDING_SIZE_Y, left = x * STRIDE_SIZE_X - PADDING_SIZE_X;
    const int source = INPUT0_GET_INDEX(b, f, 0, 0) / 4, filter = FILTER_GET_INDEX(f, 0, 0, 0) / 4;
    const int row_step = (INPUT0_GET_INDEX(0, 0, 1, 0) - INPUT0_GET_INDEX(0, 0, 0, 0)) / 4;
    for (int kx = 0; kx < FILTER_SIZE_X; ++kx) {
        const int column = left + kx * DILATION_SIZE_X, nearest_column = clamp(column, 0, INPUT0_SIZE_X - 1);
        for (int ky = 0; ky < FILTER_SIZE_Y; ++ky) {
            const float4 weight = weights[filter + 4 * (ky * FILTER_SIZE_X + kx)];
            EACH(p, ROWS) {
                // Every load is made, from the nearest pixel, so that the compiler may merge those that are alike.
                const int row = top + (p * STRIDE_SIZE_Y + ky * DILATION_SIZE_Y);
                const int nearest_row = clamp(row, 0, INPUT0_SIZE_Y - 1);
                const float4 value = input[source + nearest_row * row_step + 4 * nearest_column];
                sums[p] = fma((row == nearest_row) & (column == nearest_column) ? value : 0, weight, sums[p]);
            }
        }
    }

    const int4 is_data = f + (int4)(0, 1, 2, 3) < OUTPUT_FEATURE_NUM;
    EACH(p, ROWS) if (y + p < OUTPUT_SIZE_Y) output[OUTPUT_GET_INDEX(b, f, y + p, x) / 4] = is_data ? sums[p] : 0;
}
