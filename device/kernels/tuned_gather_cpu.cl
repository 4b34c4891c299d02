// op: index_select
// layouts: input0=bfyx output=bfyx
// dtypes: input0=f32
// global_size: ceil_div(OUTPUT_FEATURE_NUM, 16) * 16, OUTPUT_BATCH_NUM
// local_size: 16, 1
// precondition: none

// A work-item copies a feature's plane in vectors: as one run, unless padding parts its rows.

#include "prefetch.h"

#define PLANE(f) indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)]

KERNEL(tuned_gather_cpu)(
    const __global uint* restrict input, const __global INPUT1_TYPE* restrict indices, __global uint* restrict output)
{
    const int f = get_global_id(0), b = get_global_id(1);
    if (f >= OUTPUT_FEATURE_NUM)
        return;
    const int chosen = PLANE(f), later = PLANE(min(f + 8, OUTPUT_FEATURE_NUM - 1));
    const bool one_run = INPUT0_Y_PITCH == OUTPUT_SIZE_X && OUTPUT_Y_PITCH == OUTPUT_SIZE_X;
    const int runs = one_run ? 1 : OUTPUT_SIZE_Y, length = OUTPUT_SIZE_Y / runs * OUTPUT_SIZE_X;

    // The hardware cannot foresee where a plane starts, which is most of the wait for a small one.
    for (int x = 0; x < min(length, 256); x += 16)
        PREFETCH(input + GET_DATA_INDEX(INPUT0, b, later, 0, x));

    for (int y = 0; y < runs; ++y) {
        const __global uint* source = input + GET_DATA_INDEX(INPUT0, b, chosen, y, 0);
        __global uint* target = output + GET_DATA_INDEX(OUTPUT, b, f, y, 0);
        if (length < 16) {
            for (int x = 0; x < length; ++x)
                target[x] = source[x];
        } else {
            for (int x = 0; x < length - 16; x += 16)
                vstore16(vload16(0, source + x), 0, target + x);
            vstore16(vload16(0, source + length - 16), 0, target + length - 16);
        }
    }
}
