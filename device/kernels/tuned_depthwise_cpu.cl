// op: convolution
// layouts: input0=b_fs_yx_fsv16 output=input0 weights=os_iyx_osv16
// dtypes: input0=f32
// defines: TILE_X=7 ROWS=7
// input_tail: any
// global_size: ceil_div(OUTPUT_SIZE_Y, ROWS) * ceil_div(OUTPUT_FEATURE_NUM, 16) * OUTPUT_BATCH_NUM
// local_size: 1
// precondition: FILTER_IFM_NUM == 1 && FILTER_OFM_NUM == INPUT0_FEATURE_NUM && INPUT0_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_BEFORE_FEATURE_NUM % 16 == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0

// A work-item computes ROWS rows of 16 features, TILE_X pixels at a time. With the sizes compiled in, the windows of
// a tile share their loads, and the tests of a row's first and last tile fold away.

#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)
#define COLUMN(x, kx) ((x) * STRIDE_SIZE_X - PADDING_SIZE_X + (kx) * DILATION_SIZE_X)

#define TILE(x, is_interior) { \
    float16 sums[TILE_X]; \
    EACH(p, TILE_X) sums[p] = bias; \
    for (int ky = 0; ky < FILTER_SIZE_Y; ++ky) { \
        const int row = y * STRIDE_SIZE_Y - PADDING_SIZE_Y + ky * DILATION_SIZE_Y; \
        if ((uint)row >= (uint)INPUT0_SIZE_Y) \
            continue; \
        const __global float16* pixels = input + INPUT0_GET_INDEX(b, f, row, 0) / 16; \
        for (int kx = 0; kx < FILTER_SIZE_X; ++kx) \
            EACH(p, TILE_X) \
                if ((is_interior) || (uint)COLUMN(x + p, kx) < (uint)INPUT0_SIZE_X) \
                    sums[p] = fma(pixels[COLUMN(x + p, kx)], filter[ky * FILTER_SIZE_X + kx], sums[p]); \
    } \
    EACH(p, TILE_X) \
        if ((is_interior) || x + p < OUTPUT_SIZE_X) \
            results[x + p] = OUTPUT_FEATURE_NUM % 16 ? (is_data ? sums[p] : 0) : sums[p]; \
}

KERNEL(tuned_depthwise_cpu)(
    const __global float16* restrict input, __global float16* restrict output, const __global float16* restrict weights
#if BIAS_TERM
    , const __global float* restrict biases
#endif
)
{
    const int bands = (OUTPUT_SIZE_Y + ROWS - 1) / ROWS, blocks = (OUTPUT_FEATURE_NUM + 15) / 16, id = get_global_id(0);
    const int first = id % bands * ROWS, f = id / bands % blocks * 16, b = id / bands / blocks;
    const __global float16* filter = weights + FILTER_GET_INDEX(f, 0, 0, 0) / 16;
    const int16 is_data = f + (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) < OUTPUT_FEATURE_NUM;

    float lanes[16] = {0};
#if BIAS_TERM
    EACH(lane, 16) lanes[lane] = biases[OUTPUT_FEATURE_NUM % 16 ? min(f + lane, OUTPUT_FEATURE_NUM - 1) : f + lane];
#endif
    const float16 bias = vload16(0, lanes);

    const int last = (OUTPUT_SIZE_X - 1) / TILE_X * TILE_X;
    const bool only_ends_overhang = COLUMN(TILE_X, 0) >= 0 && COLUMN(last - 1, FILTER_SIZE_X - 1) < INPUT0_SIZE_X;
    for (int y = first; y < min(first + ROWS, OUTPUT_SIZE_Y); ++y) {
        __global float16* results = output + OUTPUT_GET_INDEX(b, f, y, 0) / 16;
        TILE(0, false)
        for (int x = TILE_X; x < last; x += TILE_X)
            TILE(x, only_ends_overhang)
        if (last)
            TILE(last, false)
    }
}
