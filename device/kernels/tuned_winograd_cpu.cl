// op: convolution
// layouts: input0=b_fs_yx_fsv16 output=input0 weights=os_is_yx_isv16_osv16
// dtypes: input0=f32
// data: integers, reals, positive
// defines: TILE_F=32|16
// global_size: ceil_div(OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * ceil_div(OUTPUT_SIZE_X, 2), TILE_X) * (OUTPUT_FEATURE_NUM / TILE_F)
// local_size: 1
// precondition: FILTER_SIZE_X == 3 && FILTER_SIZE_Y == 3 && STRIDE_SIZE_X == 1 && DILATION_SIZE_X == 1 && DILATION_SIZE_Y == 1 && FILTER_IFM_NUM == INPUT0_FEATURE_NUM && FILTER_IFM_NUM % 16 == 0 && OUTPUT_FEATURE_NUM % TILE_F == 0 && INPUT0_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0

// Winograd's F(2, 3) along x: a pair of outputs takes four products for each row of the filter, in place of six.
// They mix neighbouring inputs, so an infinity or a far larger number would spoil outputs whose windows lack it.
//
// A work-item computes TILE_X pairs of TILE_F features. For 16 input features it adds to each of the four sums in
// turn, while their weights are in the first cache.

#define TILE_X (TILE_F == 32 ? 7 : 6)  // With AVX2, 6 pixels of 16 features take 12 of the 16 registers.
#define VECTORS (TILE_F / 16)
#define CACHED_INPUTS 32768  // Of the first pixels of pairs.
#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)
#define INPUT_STEP(f, y, x) (INPUT0_GET_INDEX(0, f, y, x) - INPUT0_GET_INDEX(0, 0, 0, 0))
#define ROW_PAIRS ((OUTPUT_SIZE_X + 1) / 2)
#define PIXEL(dx) \
    ((uint)(top[p] + ky) < (uint)INPUT0_SIZE_Y && (uint)(left[p] + dx) < (uint)INPUT0_SIZE_X \
        ? vload16(0, input + (source[p] + shift + INPUT_STEP(0, 0, dx))) : 0)

// `taps` mixes the row of weights at g.
#define ADD_PRODUCTS(n, taps) { \
    float16 sums[TILE_X][VECTORS]; \
    EACH(p, TILE_X) EACH(v, VECTORS) sums[p][v] = products[n][p][v]; \
    _Pragma("unroll 1") for (int ky = 0; ky < 3; ++ky) \
        _Pragma("unroll 2") for (int k = 0; k < 16; ++k) \
            EACH(v, VECTORS) { \
                const __global float16* g = filters[v] + 48 * (i / 16 * 3 + ky) + k; \
                const float16 weight = taps; \
                EACH(p, TILE_X) sums[p][v] = fma((float16)(mixed[ky][n][p][k]), weight, sums[p][v]); \
            } \
    EACH(p, TILE_X) EACH(v, VECTORS) products[n][p][v] = sums[p][v]; \
}

KERNEL(tuned_winograd_cpu)(
    const __global float* restrict input, __global float* restrict output, const __global float16* restrict weights
#if BIAS_TERM
    , const __global float* restrict biases
#endif
)
{
    // Every slab of features visits a band of tiles in turn, so that the band's inputs stay in the cache.
    const uint pairs = OUTPUT_BATCH_NUM * OUTPUT_SIZE_Y * ROW_PAIRS;
    const uint tiles = (pairs + TILE_X - 1) / TILE_X, slabs = OUTPUT_FEATURE_NUM / TILE_F;
    const uint band = clamp((uint)(CACHED_INPUTS / TILE_X / FILTER_IFM_NUM), 1u, tiles);
    const uint id = get_global_id(0), band_start = id / (band * slabs) * band;
    const uint band_tiles = min(band, tiles - band_start), in_band = id - band_start * slabs;
    const uint first = (band_start + in_band % band_tiles) * TILE_X;
    const int f = in_band / band_tiles * TILE_F;

    const bool in_one_row = ROW_PAIRS % TILE_X == 0;
    int top[TILE_X], left[TILE_X], source[TILE_X], target[TILE_X];
    EACH(p, TILE_X) {
        const uint pair = in_one_row ? first : min(first + p, pairs - 1), row = pair / ROW_PAIRS;
        const int b = row / OUTPUT_SIZE_Y, y = row % OUTPUT_SIZE_Y, x = 2 * (pair % ROW_PAIRS + in_one_row * p);
        top[p] = y * STRIDE_SIZE_Y - PADDING_SIZE_Y;
        left[p] = x - PADDING_SIZE_X;
        source[p] = INPUT0_GET_INDEX(b, 0, top[p], left[p]);
        target[p] = OUTPUT_GET_INDEX(b, f, y, x);
    }
    const __global float16* filters[VECTORS];
    EACH(v, VECTORS) filters[v] = weights + FILTER_GET_INDEX(f + 16 * v, 0, 0, 0) / 16;

    float16 products[4][TILE_X][VECTORS] = {0};
    for (int i = 0; i < FILTER_IFM_NUM; i += 16) {
        float mixed[3][4][TILE_X][16] __attribute__((aligned(64)));
        #pragma unroll 1
        for (int ky = 0; ky < 3; ++ky) {
            const int shift = i / 16 * INPUT_STEP(16, 0, 0) + INPUT_STEP(0, ky, 0);
            EACH(p, TILE_X) {
                const float16 d0 = PIXEL(0), d1 = PIXEL(1), d2 = PIXEL(2), d3 = PIXEL(3);
                vstore16(d0 - d2, 0, mixed[ky][0][p]);
                vstore16(d1 + d2, 0, mixed[ky][1][p]);
                vstore16(d2 - d1, 0, mixed[ky][2][p]);
                vstore16(d1 - d3, 0, mixed[ky][3][p]);
            }
        }
        ADD_PRODUCTS(0, g[0])
        ADD_PRODUCTS(3, g[32])
        ADD_PRODUCTS(1, g[0] + g[32] + g[16])
        ADD_PRODUCTS(2, g[0] + g[32] - g[16])
    }

    EACH(v, VECTORS) {
        const int step = OUTPUT_GET_INDEX(0, 16 * v, 0, 0) - OUTPUT_GET_INDEX(0, 0, 0, 0);
        float16 bias = 0;
#if BIAS_TERM
        bias = vload16(0, biases + f + 16 * v);
#endif
        for (int p = 0; p < TILE_X && first + p < pairs; ++p) {
            __global float16* pair = (__global float16*)(output + (target[p] + step));
            pair[0] = (products[1][p][v] + products[2][p][v]) / 2 + products[0][p][v] + bias;
            if (left[p] + PADDING_SIZE_X + 1 < OUTPUT_SIZE_X)
                pair[1] = (products[1][p][v] - products[2][p][v]) / 2 - products[3][p][v] + bias;
        }
    }
}
