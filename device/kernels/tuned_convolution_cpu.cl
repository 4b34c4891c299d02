// op: convolution
// layouts: input0=b_fs_yx_fsv16 output=input0 weights=os_is_yx_isv16_osv16
// dtypes: input0=f32
// defines: TILE_F=32|16
// input_tail: any
// global_size: ceil_div(OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * OUTPUT_SIZE_X, TILE_X) * ceil_div(OUTPUT_FEATURE_NUM, TILE_F)
// local_size: 1
// precondition: INPUT0_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0 && (FILTER_IFM_NUM == INPUT0_FEATURE_NUM || (FILTER_IFM_NUM % 16 == 0 && FILTER_OFM_NUM / (INPUT0_FEATURE_NUM / FILTER_IFM_NUM) % TILE_F == 0))

// A work-item keeps TILE_X pixels of TILE_F output features in vector registers, and adds one tap of 16 input
// features to them at a time.

#include "prefetch.h"

#define TILE_X (TILE_F == 32 ? 7 : 6)  // With AVX2, 6 pixels of 16 features take 12 of the 16 registers.
#define VECTORS (TILE_F / 16)
#define CACHED_INPUTS 65536  // A quarter of a 1 MB cache, which the weights and outputs share.
#define CACHED_WEIGHTS (1 << 20)
#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)
#define INPUT_STEP(f, y, x) (INPUT0_GET_INDEX(0, f, y, x) - INPUT0_GET_INDEX(0, 0, 0, 0))
#define INSIDE(p, dy, dx) (((uint)(top[p] + dy) < (uint)INPUT0_SIZE_Y) & ((uint)(left[p] + dx) < (uint)INPUT0_SIZE_X))

// `value` is input feature k of the tile's pixel p.
#define ADD_TAP(value) \
    _Pragma("unroll 2") for (int k = 0; k < depth; ++k) { \
        if (FILTER_LENGTH > CACHED_WEIGHTS) \
            EACH(v, VECTORS) PREFETCH(filters[v] + 16 * (tap + 2) + k); \
        EACH(p, TILE_X) EACH(v, VECTORS) \
            sums[p][v] = fma((float16)(value), (filters[v] + 16 * tap)[k], sums[p][v]); \
    }

KERNEL(tuned_convolution_cpu)(
    const __global float* restrict input, __global float* restrict output, const __global float16* restrict weights
#if BIAS_TERM
    , const __global float* restrict biases
#endif
)
{
    // Every slab of features visits a band of tiles in turn, so that the band's inputs stay in the cache.
    const uint pixels = OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * OUTPUT_SIZE_X;
    const uint tiles = (pixels + TILE_X - 1) / TILE_X, slabs = (OUTPUT_FEATURE_NUM + TILE_F - 1) / TILE_F;
    const uint band = clamp((uint)(CACHED_INPUTS / TILE_X / FILTER_IFM_NUM), 1u, tiles);
    const uint id = get_global_id(0), band_start = id / (band * slabs) * band;
    const uint band_tiles = min(band, tiles - band_start), in_band = id - band_start * slabs;
    const uint first = (band_start + in_band % band_tiles) * TILE_X;
    const int f = in_band / band_tiles * TILE_F;
    const int groups = INPUT0_FEATURE_NUM / FILTER_IFM_NUM;
    const int group_start = groups == 1 ? 0 : f / (FILTER_OFM_NUM / groups) * FILTER_IFM_NUM;

    // Where no tile leaves its row, saying so lets the compiler address all its pixels from one register.
    const bool in_one_row = OUTPUT_SIZE_X % TILE_X == 0;
    int top[TILE_X], left[TILE_X], source[TILE_X], target[TILE_X];
    EACH(p, TILE_X) {
        const uint pixel = in_one_row ? first : min(first + p, pixels - 1), row = pixel / OUTPUT_SIZE_X;
        const int b = row / OUTPUT_SIZE_Y, y = row % OUTPUT_SIZE_Y, x = pixel % OUTPUT_SIZE_X + in_one_row * p;
        top[p] = y * STRIDE_SIZE_Y - PADDING_SIZE_Y;
        left[p] = x * STRIDE_SIZE_X - PADDING_SIZE_X;
        source[p] = INPUT0_GET_INDEX(b, group_start, top[p], left[p]);
        target[p] = OUTPUT_GET_INDEX(b, f, y, x);
    }

    float16 sums[TILE_X][VECTORS];
    const __global float16* filters[VECTORS];
    EACH(v, VECTORS) {
        const int o = min(f + 16 * v, (OUTPUT_FEATURE_NUM - 1) / 16 * 16);
        filters[v] = weights + FILTER_GET_INDEX(o, 0, 0, 0) / 16;
        float16 bias = 0;
#if BIAS_TERM
        if (OUTPUT_FEATURE_NUM % 16 == 0) {
            bias = vload16(0, biases + o);
        } else {
            float lanes[16];
            EACH(lane, 16) lanes[lane] = biases[min(o + lane, OUTPUT_FEATURE_NUM - 1)];
            bias = vload16(0, lanes);
        }
#endif
        EACH(p, TILE_X) sums[p][v] = bias;
    }

    const int last_dy = (FILTER_SIZE_Y - 1) * DILATION_SIZE_Y, last_dx = (FILTER_SIZE_X - 1) * DILATION_SIZE_X;
    bool interior = true;
    EACH(p, TILE_X) interior &= INSIDE(p, 0, 0) & INSIDE(p, last_dy, last_dx);

    for (int i = 0, tap = 0; i < FILTER_IFM_NUM; i += 16) {
        const int depth = FILTER_IFM_NUM % 16 ? min(16, FILTER_IFM_NUM - i) : 16;
        #pragma unroll 1
        for (int ky = 0; ky < FILTER_SIZE_Y; ++ky) {
            #pragma unroll 1
            for (int kx = 0; kx < FILTER_SIZE_X; ++kx, ++tap) {
                const int dy = ky * DILATION_SIZE_Y, dx = kx * DILATION_SIZE_X;
                const int shift = i / 16 * INPUT_STEP(16, 0, 0) + INPUT_STEP(0, dy, dx);
                int inside = interior ? TILE_X : 0;
                if (!interior)
                    EACH(p, TILE_X) inside += INSIDE(p, dy, dx);
                if (inside == TILE_X) {
                    ADD_TAP((input + (source[p] + shift))[k]);
                } else if (inside) {
                    float patch[TILE_X][16] __attribute__((aligned(64)));
                    EACH(p, TILE_X)
                        vstore16(INSIDE(p, dy, dx) ? vload16(0, input + (source[p] + shift)) : 0, 0, patch[p]);
                    ADD_TAP(patch[p][k]);
                }
            }
        }
    }

    EACH(v, VECTORS) {
        const int remaining = OUTPUT_FEATURE_NUM - f - 16 * v;
        const int step = OUTPUT_GET_INDEX(0, 16 * v, 0, 0) - OUTPUT_GET_INDEX(0, 0, 0, 0);
        // An infinite input makes NaN of the tail's zero weights.
        const int16 is_data = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) < remaining;
        EACH(p, TILE_X)
            if (remaining > 0 && first + p < pixels)
                *(__global float16*)(output + (target[p] + step)) = is_data ? sums[p][v] : 0;
    }
}
