// op: scatter_nd
// global_size: OUTPUT_LENGTH

#include "places.h"

// Each output looks through the tuples for those that name it, so no two work-items write the same element.
KERNEL(scatter_nd)(
    const __global INPUT0_TYPE* data,
    const __global INPUT1_TYPE* indices,
    const __global INPUT2_TYPE* updates,
    __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(OUTPUT), at[4], from[4] = {0}, count = 1;
    unravel(get_global_id(0), sizes, at);
    for (int axis = DEPTH; axis < 4; ++axis)
        from[axis + 1 - DEPTH] = at[axis];

    float value = INPUT0_LOAD(data, AT(INPUT0, at));
    for (; from[0] < INPUT2_BATCH_NUM; ++from[0]) {
        bool named = true;
        for (int axis = 0; axis < DEPTH; ++axis)
            named &= (indices[from[0] * DEPTH + axis] + sizes[axis]) % sizes[axis] == at[axis];
        if (!named)
            continue;
        const float v = INPUT2_LOAD(updates, AT(INPUT2, from));
        if (REDUCTION_ADD || REDUCTION_MEAN)
            value += v;
        else if (REDUCTION_MUL)
            value *= v;
        else if (REDUCTION_NONE || isnan(v) || (REDUCTION_MAX ? v > value : v < value))
            value = v;
        ++count;
    }
    OUTPUT_STORE(output, AT(OUTPUT, at), REDUCTION_MEAN ? value / count : value);
}
