// op: reduce_sum
// global_size: OUTPUT_LENGTH
// op_parameters: keepdims=any noop_with_empty_axes=any

#include "places.h"

KERNEL(reduce)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    const int reduced[4] = {AXES_B, AXES_F, AXES_Y, AXES_X}, count = INPUT0_LENGTH / OUTPUT_LENGTH;
    int sizes[4] = SIZES_OF(INPUT0), output_sizes[4] = SIZES_OF(OUTPUT), kept[4], gone[4], first[4], at[4];
    for (int axis = 0; axis < 4; ++axis) {
        kept[axis] = reduced[axis] ? 1 : sizes[axis];
        gone[axis] = sizes[axis] / kept[axis];
    }
    unravel(get_global_id(0), kept, first);

#if OP_REDUCE_MAX
    float value = -INFINITY;
#elif OP_REDUCE_MIN
    float value = INFINITY;
#elif OP_REDUCE_SUM || OP_REDUCE_MEAN || OP_REDUCE_L2
    float value = 0;
#endif
    for (int n = 0; n < count; ++n) {
        unravel(n, gone, at);
        for (int axis = 0; axis < 4; ++axis)
            at[axis] += first[axis];
        const float v = INPUT0_LOAD(input, AT(INPUT0, at));
#if OP_REDUCE_MAX
        value = isnan(v) || v > value ? v : value;
#elif OP_REDUCE_MIN
        value = isnan(v) || v < value ? v : value;
#elif OP_REDUCE_L2
        value += v * v;
#elif OP_REDUCE_SUM || OP_REDUCE_MEAN
        value += v;
#endif
    }
#if OP_REDUCE_MEAN
    value /= count;
#elif OP_REDUCE_L2
    value = sqrt(value);
#endif

    // Dropping the reduced axes does not change the order of the results, so this serves either `keepdims`.
    unravel(get_global_id(0), output_sizes, at);
    OUTPUT_STORE(output, AT(OUTPUT, at), value);
}
