// op: reorder
// layouts: input0=bfyx|b_fs_yx_fsv16 output=b_fs_yx_fsv16|bfyx
// dtypes: input0=f32
// input_tail: any
// global_size: ceil_div(OUTPUT_SIZE_Y * OUTPUT_SIZE_X, 16), ceil_div(OUTPUT_FEATURE_NUM, 16), OUTPUT_BATCH_NUM
// local_size: 1, 1, 1
// precondition: none

// A work-item moves 16 features of 16 pixels as 16 vectors, which it transposes in registers.

#include "prefetch.h"

#define EACH(n) _Pragma("unroll") for (int n = 0; n < 16; ++n)
#define AT(T, f, pixel) T##_GET_INDEX(b, f, (int)((uint)(pixel) / T##_SIZE_X), (int)((uint)(pixel) % T##_SIZE_X))
// Vector n of the tile is a feature's pixels in the plain layout, and a pixel's features in the blocked one.
#define VECTOR(T, n) (AT(T, f, first) + n * (T##_SIMPLE ? T##_FEATURE_PITCH : 16))
#define IN_VECTORS(T) ((T##_SIMPLE || T##_PAD_BEFORE_FEATURE_NUM % 16 == 0) \
    && (T##_Y_PITCH == T##_SIZE_X || first % T##_SIZE_X + 16 <= T##_SIZE_X))
// The next 16 features are one stretch of either layout. Each tile asks for its share of it, in order, since the
// hardware does not foresee 16 streams.
#define LOOK_AHEAD(T, buffer) \
    if (f + 32 <= OUTPUT_FEATURE_NUM) EACH(n) PREFETCH(buffer + AT(T, f + 16, 0) + 16 * (first + n))

KERNEL(tuned_reorder_cpu)(const __global uint* restrict input, __global uint* restrict output)
{
    const int first = get_global_id(0) * 16, f = get_global_id(1) * 16, b = get_global_id(2);
    const int end_pixel = min(first + 16, OUTPUT_SIZE_Y * OUTPUT_SIZE_X), end_f = min(f + 16, OUTPUT_FEATURE_NUM);

    if (end_pixel == first + 16 && end_f == f + 16 && IN_VECTORS(INPUT0) && IN_VECTORS(OUTPUT)) {
        LOOK_AHEAD(INPUT0, input);
        LOOK_AHEAD(OUTPUT, output);
        uint16 tile[16];
        EACH(n) tile[n] = vload16(0, input + VECTOR(INPUT0, n));
#if INPUT0_SIMPLE != OUTPUT_SIMPLE
        // Each round rotates the 8 bits of an element's place by one, so four swap row and column.
        #pragma unroll
        for (int round = 0; round < 4; ++round) {
            uint16 dealt[16];
            EACH(n) {
                const uint16 left = tile[n % 8 * 2], right = tile[n % 8 * 2 + 1];
                dealt[n] = n < 8 ? (uint16)(left.even, right.even) : (uint16)(left.odd, right.odd);
            }
            EACH(n) tile[n] = dealt[n];
        }
#endif
        EACH(n) vstore16(tile[n], 0, output + VECTOR(OUTPUT, n));
    } else {
        for (int pixel = first; pixel < end_pixel; ++pixel)
            EACH(n) if (f + n < end_f) output[AT(OUTPUT, f + n, pixel)] = input[AT(INPUT0, f + n, pixel)];
    }

#if !OUTPUT_SIMPLE
    if (end_f == OUTPUT_FEATURE_NUM)
        for (int tail = end_f + OUTPUT_PAD_AFTER_FEATURE_NUM; (OUTPUT_PAD_BEFORE_FEATURE_NUM + tail) % 16; ++tail)
            for (int pixel = first; pixel < end_pixel; ++pixel)
                output[AT(OUTPUT, tail, pixel)] = 0;
#endif
}
