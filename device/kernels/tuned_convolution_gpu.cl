// op: convolution
// layouts: input0=b_fs_yx_fsv16 output=input0 weights=os_is_yx_isv16_osv16
// dtypes: input0=f32
// defines: TILE_X=64|32 TILE_F=64 ITEM_F=8|4
// global_size: ceil_div(OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * OUTPUT_SIZE_X, TILE_X) * ceil_div(OUTPUT_FEATURE_NUM, TILE_F) * 8 * TILE_F / ITEM_F
// local_size: 8 * TILE_F / ITEM_F
// precondition: (INPUT0_PAD_AFTER_FEATURE_NUM == 0 || FILTER_IFM_NUM % 16 == 0) && INPUT0_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0 && (FILTER_IFM_NUM == INPUT0_FEATURE_NUM || (FILTER_IFM_NUM % 16 == 0 && FILTER_OFM_NUM / (INPUT0_FEATURE_NUM / FILTER_IFM_NUM) % TILE_F == 0))

// A work-group computes TILE_X pixels of TILE_F output features, and each work-item ITEM_X by ITEM_F of them.
// A step adds one tap of 16 input features from local memory, while the next step's data is on its way.
// Features move in quads, as float4. With at most four input features, as in a first layer, a step adds four taps.

#include "paired.h"

#define ITEMS_X 8
#define ITEM_X (TILE_X / ITEMS_X)
#define ITEMS_F (TILE_F / ITEM_F)
#define ITEMS (ITEMS_X * ITEMS_F)
#define QUADS (ITEM_F / 4)
#define INPUT_LOADS (4 * TILE_X / ITEMS)
#define WEIGHT_LOADS (4 * TILE_F / ITEMS)
#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)
#define INPUT_STEP(f, y, x) (INPUT0_GET_INDEX(0, f, y, x) - INPUT0_GET_INDEX(0, 0, 0, 0))
#define FEW_FEATURES (FILTER_IFM_NUM <= 4)
#define IN_ROWS(y) ((uint)(y) < (uint)INPUT0_SIZE_Y)
#define IN_COLUMNS(x) ((uint)(x) < (uint)INPUT0_SIZE_X)

__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
KERNEL(tuned_convolution_gpu)(
    const __global float4* restrict input, __global float4* restrict output, const __global float4* restrict weights
#if BIAS_TERM
    , const __global float* restrict biases
#endif
)
{
    // The spare columns spread a pixel's quads over the memory banks.
    __local float4 patches[2][4][TILE_X + 2];
    __local float4 filters[2][16][TILE_F / 4];

    const uint pixels = OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * OUTPUT_SIZE_X;
    const uint slabs = (OUTPUT_FEATURE_NUM + TILE_F - 1) / TILE_F, tile = get_group_id(0), item = get_local_id(0);
    const uint first = tile / slabs * TILE_X, item_x = PAIRED_ROW(item, ITEMS_F), item_f = PAIRED_COLUMN(item, ITEMS_F);
    const int f = tile % slabs * TILE_F;
    const int groups = INPUT0_FEATURE_NUM / FILTER_IFM_NUM;
    const int group_start = groups == 1 ? 0 : f / (FILTER_OFM_NUM / groups) * FILTER_IFM_NUM;

    // What this work-item fetches for the group. Past the last pixel or feature block it fetches the last again.
    int top[INPUT_LOADS], left[INPUT_LOADS], source[INPUT_LOADS], filter[WEIGHT_LOADS];
    EACH(n, INPUT_LOADS) {
        const uint pixel = min(first + (item + n * ITEMS) / 4, pixels - 1), row = pixel / OUTPUT_SIZE_X;
        const int b = row / OUTPUT_SIZE_Y, y = row % OUTPUT_SIZE_Y, x = pixel % OUTPUT_SIZE_X;
        top[n] = y * STRIDE_SIZE_Y - PADDING_SIZE_Y;
        left[n] = x * STRIDE_SIZE_X - PADDING_SIZE_X;
        source[n] = INPUT0_GET_INDEX(b, group_start, top[n], left[n]) / 4 + (FEW_FEATURES ? 0 : item % 4);
    }
    EACH(n, WEIGHT_LOADS) {
        const int slot = item + n * ITEMS, o = f + slot % (TILE_F / 4) * 4;
        const int i = slot / (TILE_F / 4) % (FEW_FEATURES ? 4 : 16);
        filter[n] = FILTER_GET_INDEX(min(o, (OUTPUT_FEATURE_NUM - 1) / 4 * 4), i, 0, 0) / 4;
    }

    float4 sums[ITEM_X][QUADS];
    EACH(q, QUADS) {
        float bias[4] = {0};
#if BIAS_TERM
        EACH(lane, 4) bias[lane] = biases[min(f + (int)(item_f + q * ITEMS_F) * 4 + lane, OUTPUT_FEATURE_NUM - 1)];
#endif
        EACH(p, ITEM_X) sums[p][q] = (float4)(bias[0], bias[1], bias[2], bias[3]);
    }

    const bool never_outside = !PADDING_SIZE_Y && !PADDING_SIZE_X
        && IN_ROWS((OUTPUT_SIZE_Y - 1) * STRIDE_SIZE_Y + (FILTER_SIZE_Y - 1) * DILATION_SIZE_Y)
        && IN_COLUMNS((OUTPUT_SIZE_X - 1) * STRIDE_SIZE_X + (FILTER_SIZE_X - 1) * DILATION_SIZE_X);
    const uint taps = FILTER_SIZE_Y * FILTER_SIZE_X;
    const uint steps = FEW_FEATURES ? (taps + 3) / 4 : (FILTER_IFM_NUM + 15) / 16 * taps;
    float4 next_inputs[INPUT_LOADS], next_weights[WEIGHT_LOADS];

#define TAP(step, quad) (FEW_FEATURES ? min(4 * (step) + (quad), taps - 1) : (step))
#define FETCH(step) { \
    const uint tap = TAP(step, item % 4); \
    const int dy = tap % taps / FILTER_SIZE_X * DILATION_SIZE_Y, dx = tap % FILTER_SIZE_X * DILATION_SIZE_X; \
    const int shift = tap / taps * (INPUT_STEP(16, 0, 0) / 4) + INPUT_STEP(0, dy, dx) / 4; \
    EACH(n, INPUT_LOADS) { \
        next_inputs[n] = 0; \
        if (never_outside | (IN_ROWS(top[n] + dy) & IN_COLUMNS(left[n] + dx))) \
            next_inputs[n] = input[source[n] + shift]; \
    } \
    EACH(n, WEIGHT_LOADS) next_weights[n] = weights[filter[n] + (int)TAP(step, (item + n * ITEMS) / TILE_F) * 64]; \
}

    FETCH(0u)
    #pragma unroll 1
    for (uint step = 0; step < steps; ++step) {
        // With two sides one barrier is enough: a side is written again only after the next step's barrier.
        const uint side = step % 2;
        EACH(n, INPUT_LOADS) patches[side][item % 4][(item + n * ITEMS) / 4] = next_inputs[n];
        EACH(n, WEIGHT_LOADS)
            filters[side][(item + n * ITEMS) / (TILE_F / 4)][item % (TILE_F / 4)] = next_weights[n];
        barrier(CLK_LOCAL_MEM_FENCE);
        FETCH(min(step + 1, steps - 1))

        EACH(k, 4) {
            if (FEW_FEATURES ? 4 * step + k < taps : 4 * k < FILTER_IFM_NUM) {
                float4 values[ITEM_X];
                EACH(p, ITEM_X) values[p] = patches[side][k][item_x + p * ITEMS_X];
#define ADD_LANE(lane) if (!FEW_FEATURES || lane < FILTER_IFM_NUM) EACH(q, QUADS) { \
    const float4 weight = filters[side][4 * k + lane][item_f + q * ITEMS_F]; \
    EACH(p, ITEM_X) sums[p][q] = fma((float4)values[p].s##lane, weight, sums[p][q]); \
}
                ADD_LANE(0) ADD_LANE(1) ADD_LANE(2) ADD_LANE(3)
            }
        }
    }

    EACH(p, ITEM_X) {
        const uint pixel = first + item_x + p * ITEMS_X, row = pixel / OUTPUT_SIZE_X;
        const int b = row / OUTPUT_SIZE_Y, y = row % OUTPUT_SIZE_Y, x = pixel % OUTPUT_SIZE_X;
        EACH(q, QUADS) {
            const int o = f + (item_f + q * ITEMS_F) * 4;
            // An infinite input makes NaN of the tail's zero weights.
            const int4 is_data = o + (int4)(0, 1, 2, 3) < OUTPUT_FEATURE_NUM;
            if (pixel < pixels && o / 16 * 16 < OUTPUT_FEATURE_NUM)
                output[OUTPUT_GET_INDEX(b, o, y, x) / 4] = is_data ? sums[p][q] : 0;
        }
    }
}
