// op: max_pool
// global_size: OUTPUT_LENGTH
// op_parameters: auto_pad=any ceil_mode=any

#include "places.h"

KERNEL(pool)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(OUTPUT), at[4];
    unravel(get_global_id(0), sizes, at);
#if OP_MAX_POOL
    float value = -INFINITY;
#elif OP_AVERAGE_POOL
    float value = 0;
    int count = 0;
#endif
    for (int j = 0; j < KERNEL_SHAPE_Y; ++j)
        for (int k = 0; k < KERNEL_SHAPE_X; ++k) {
            const int y = at[2] * STRIDES_Y + j * DILATIONS_Y - PADS_BEFORE_Y;
            const int x = at[3] * STRIDES_X + k * DILATIONS_X - PADS_BEFORE_X;
            const bool on_data = y >= 0 && y < INPUT0_SIZE_Y && x >= 0 && x < INPUT0_SIZE_X;
#if OP_AVERAGE_POOL
            // With ceil_mode a window may overhang the padding, and that part never counts.
            const bool on_padded = y < INPUT0_SIZE_Y + PADS_AFTER_Y && x < INPUT0_SIZE_X + PADS_AFTER_X;
            count += COUNT_INCLUDE_PAD ? on_padded : on_data;
#endif
            if (!on_data)
                continue;
            const float v = INPUT0_LOAD(input, GET_DATA_INDEX(INPUT0, at[0], at[1], y, x));
#if OP_MAX_POOL
            value = isnan(v) || v > value ? v : value;
#else
            value += v;
#endif
        }
#if OP_AVERAGE_POOL
    value /= count;
#endif
    OUTPUT_STORE(output, AT(OUTPUT, at), value);
}
