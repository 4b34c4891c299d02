// op: lrn
// global_size: OUTPUT_LENGTH

#include "places.h"

KERNEL(lrn)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(OUTPUT), at[4];
    unravel(get_global_id(0), sizes, at);
    float squares = 0;
    for (int f = max(0, at[1] - (SIZE - 1) / 2); f <= min(sizes[1] - 1, at[1] + SIZE / 2); ++f) {
        const float v = INPUT0_LOAD(input, GET_DATA_INDEX(INPUT0, at[0], f, at[2], at[3]));
        squares += v * v;
    }
    const float value = INPUT0_LOAD(input, AT(INPUT0, at)) / pow(BIAS + ALPHA / SIZE * squares, BETA);
    OUTPUT_STORE(output, AT(OUTPUT, at), value);
}
