// op: quantize_linear
// global_size: OUTPUT_LENGTH

#include "places.h"

KERNEL(quantize)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* scales,
    const __global INPUT2_TYPE* zero_points,
    __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(OUTPUT), at[4], block[4];
    unravel(get_global_id(0), sizes, at);

    // There is one scale in all, one for each place on the axis, or one for each block along it.
    int n = INPUT1_LENGTH == 1 ? 0 : at[AXIS];
    if (BLOCK_SIZE) {
        unravel(get_global_id(0), sizes, block);
        block[AXIS] /= BLOCK_SIZE;
        n = AT(INPUT1, block);
    }

#if OP_QUANTIZE_LINEAR
    // The store saturates.
    const float value = rint(INPUT0_LOAD(input, AT(INPUT0, at)) / INPUT1_LOAD(scales, n)) + zero_points[n];
#elif OP_DEQUANTIZE_LINEAR
    const float value = (input[AT(INPUT0, at)] - zero_points[n]) * INPUT1_LOAD(scales, n);
#endif
    OUTPUT_STORE(output, AT(OUTPUT, at), value);
}
