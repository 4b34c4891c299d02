// op: convolution
// layouts: input0=b_fs_yx_fsv16 output=input0 weights=os_is_yx_isv16_osv16
// dtypes: input0=f32
// defines: ITEM_X=8|7|6
// data: integers, reals, positive
// global_size: ceil_div(OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * ceil_div(OUTPUT_SIZE_X, 2), 8 * ITEM_X) * ceil_div(OUTPUT_FEATURE_NUM, 64) * 256
// local_size: 256
// precondition: FILTER_SIZE_X == 3 && STRIDE_SIZE_X == 1 && DILATION_SIZE_X == 1 && FILTER_IFM_NUM == INPUT0_FEATURE_NUM && FILTER_IFM_NUM % 16 == 0 && OUTPUT_FEATURE_NUM % 16 == 0 && INPUT0_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_BEFORE_FEATURE_NUM % 16 == 0

// Winograd's F(2, 3) along x: two neighbouring outputs come from four products in place of six. The products mix
// neighbouring inputs, so an infinity or a far larger number would spoil outputs whose windows do not hold it.
//
// A work-group computes PAIRS pairs of pixels of 64 features. Each quarter of it sums one of the four products, a
// work-item for ITEM_X pairs of 8 features. A step adds one row of the filter for 16 input features.

#include "paired.h"

#define PAIRS (8 * ITEM_X)
#define PATCH(part, k, pair) tiles[((part) * 4 + (k)) * 66 + (pair)]
#define FILTER(part, slot) tiles[16 * 66 + (part) * 256 + (slot)]
#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)
#define INPUT_STEP(f, y) ((INPUT0_GET_INDEX(0, f, y, 0) - INPUT0_GET_INDEX(0, 0, 0, 0)) / 4)

__attribute__((reqd_work_group_size(256, 1, 1)))
KERNEL(tuned_winograd_gpu)(
    const __global float4* restrict input, __global float4* restrict output, const __global float4* restrict weights
#if BIAS_TERM
    , const __global float* restrict biases
#endif
)
{
    __local float4 tiles[16 * 66 + 4 * 256];

    const uint row_pairs = (OUTPUT_SIZE_X + 1) / 2, pairs = OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * row_pairs;
    const uint slabs = (OUTPUT_FEATURE_NUM + 63) / 64, item = get_local_id(0), first = get_group_id(0) / slabs * PAIRS;
    const uint part = item / 64, item_x = PAIRED_ROW(item % 64, 8), item_f = PAIRED_COLUMN(item, 8);
    const int f = get_group_id(0) % slabs * 64;

    // What this work-item fetches for the group: four features of four pixels, and of three taps.
    const uint fetched = min(first + item / 4, pairs - 1), fetched_row = fetched / row_pairs;
    const int top = (int)(fetched_row % OUTPUT_SIZE_Y) * STRIDE_SIZE_Y - PADDING_SIZE_Y;
    const int left = (int)(fetched % row_pairs) * 2 - PADDING_SIZE_X;
    const int source = INPUT0_GET_INDEX((int)(fetched_row / OUTPUT_SIZE_Y), 0, top, left) / 4 + item % 4;
    const int filter = FILTER_GET_INDEX(min(f + (int)(item % 16) * 4, OUTPUT_FEATURE_NUM - 4), item / 16, 0, 0) / 4;
    const bool fetches = item < 4 * PAIRS;

    const uint steps = FILTER_IFM_NUM / 16 * FILTER_SIZE_Y;
    float4 v[4], w[3], sums[ITEM_X][2];
    EACH(p, ITEM_X) EACH(q, 2) sums[p][q] = 0;

#define FETCH(step) EACH(x, 4) { \
    const int dy = (step) % FILTER_SIZE_Y * DILATION_SIZE_Y, block = (step) / FILTER_SIZE_Y; \
    v[x] = 0; \
    if (fetches & ((uint)(top + dy) < (uint)INPUT0_SIZE_Y) & ((uint)(left + x) < (uint)INPUT0_SIZE_X)) \
        v[x] = (input + (source + block * INPUT_STEP(16, 0) + INPUT_STEP(0, dy)))[4 * x]; \
}

    FETCH(0u)
    #pragma unroll 1
    for (uint step = 0; step < steps; ++step) {
        // The weights are not fetched a step ahead, since two work-groups would then not fit in the registers.
        EACH(x, 3) w[x] = (weights + (filter + (int)step * 3 * 64))[x * 64];
        barrier(CLK_LOCAL_MEM_FENCE);
        const float4 patches[4] = {v[0] - v[2], v[1] + v[2], v[2] - v[1], v[1] - v[3]};
        const float4 filters[4] = {w[0], w[0] + w[2] + w[1], w[0] + w[2] - w[1], w[2]};  // Halved at the end.
        EACH(k, 4) if (fetches) PATCH(k, item % 4, item / 4) = patches[k];
        EACH(k, 4) FILTER(k, item) = filters[k];
        barrier(CLK_LOCAL_MEM_FENCE);
        FETCH(min(step + 1, steps - 1))

        EACH(k, 4) {
            float4 values[ITEM_X];
            EACH(p, ITEM_X) values[p] = PATCH(part, k, item_x + 8 * p);
#define ADD_LANE(lane) EACH(q, 2) { \
    const float4 weight = FILTER(part, (4 * k + lane) * 16 + item_f + 8 * q); \
    EACH(p, ITEM_X) sums[p][q] = fma((float4)values[p].s##lane, weight, sums[p][q]); \
}
            ADD_LANE(0) ADD_LANE(1) ADD_LANE(2) ADD_LANE(3)
        }
    }

    // The quarters meet in local memory, eight quads of each work-item at a time, and each finishes two of these.
    const int o = f + (item_f + 8 * (part % 2)) * 4;
    float lanes[4] = {0};
#if BIAS_TERM
    EACH(lane, 4) lanes[lane] = biases[min(o + lane, OUTPUT_FEATURE_NUM - 1)];
#endif
    const float4 bias = (float4)(lanes[0], lanes[1], lanes[2], lanes[3]);
    EACH(turn, 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(n, 8) tiles[n * 256 + item] = sums[min(4 * turn + n / 2, ITEM_X - 1)][n % 2];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(n, 2) {
            float4 m[4];
            EACH(k, 4) m[k] = tiles[(4 * n + part) * 256 + k * 64 + item % 64];
            const uint p = 4 * turn + 2 * n + part / 2, pair = first + item_x + 8 * p, row = pair / row_pairs;
            const int b = row / OUTPUT_SIZE_Y, y = row % OUTPUT_SIZE_Y, x = pair % row_pairs * 2;
            if (p < ITEM_X && pair < pairs && o < OUTPUT_FEATURE_NUM) {
                output[OUTPUT_GET_INDEX(b, o, y, x) / 4] = bias + m[0] + 0.5f * (m[1] + m[2]);
                if (x + 1 < OUTPUT_SIZE_X)
                    output[OUTPUT_GET_INDEX(b, o, y, x + 1) / 4] = bias - m[3] + 0.5f * (m[1] - m[2]);
            }
        }
    }
}
