// op: pad
// global_size: OUTPUT_LENGTH

#include "places.h"

// Each output copies the input at the place `from`. Elements move as bits, so this serves every type.
KERNEL(move)(
    const __global INPUT0_BITS_TYPE* input,
#if OP_GATHER || OP_GATHER_ELEMENTS || OP_GATHER_ND
    const __global INPUT1_TYPE* indices,
#endif
    __global OUTPUT_BITS_TYPE* output)
{
    int output_sizes[4] = SIZES_OF(OUTPUT), at[4], from[4];
    unravel(get_global_id(0), output_sizes, at);
#if OP_TRANSPOSE
    const int perm[4] = {PERM_B, PERM_F, PERM_Y, PERM_X};
    for (int axis = 0; axis < 4; ++axis)
        from[perm[axis]] = at[axis];
#elif OP_SLICE
    const int starts[4] = {STARTS_B, STARTS_F, STARTS_Y, STARTS_X}, steps[4] = {STEPS_B, STEPS_F, STEPS_Y, STEPS_X};
    for (int axis = 0; axis < 4; ++axis)
        from[axis] = starts[axis] + at[axis] * steps[axis];
#elif OP_TILE
    const int sizes[4] = SIZES_OF(INPUT0);
    for (int axis = 0; axis < 4; ++axis)
        from[axis] = at[axis] % sizes[axis];
#elif OP_DEPTH_TO_SPACE
    const int within = at[2] % BLOCKSIZE * BLOCKSIZE + at[3] % BLOCKSIZE;
    from[0] = at[0];
    from[1] = MODE_CRD ? at[1] * BLOCKSIZE * BLOCKSIZE + within : within * OUTPUT_FEATURE_NUM + at[1];
    from[2] = at[2] / BLOCKSIZE;
    from[3] = at[3] / BLOCKSIZE;
#elif OP_PAD
    const int sizes[4] = SIZES_OF(INPUT0), before[4] = {PADS_BEFORE_B, PADS_BEFORE_F, PADS_BEFORE_Y, PADS_BEFORE_X};
    for (int axis = 0; axis < 4; ++axis) {
        const int n = at[axis] - before[axis], size = sizes[axis], edge = clamp(n, 0, size - 1);
        if (MODE_CONSTANT && n != edge) {
            OUTPUT_STORE((__global OUTPUT_TYPE*)output, AT(OUTPUT, at), CONSTANT_VALUE);
            return;
        }
        from[axis] = MODE_WRAP ? (n % size + size) % size : MODE_REFLECT ? 2 * edge - n : edge;
    }
#elif OP_GATHER || OP_GATHER_ELEMENTS
    unravel(get_global_id(0), output_sizes, from);
#endif
#if OP_GATHER
    const int index = indices[at[AXIS]];
    from[AXIS] = index < 0 ? index + ROW_LENGTH : index;
#elif OP_GATHER_ELEMENTS
    const int index = indices[AT(INPUT1, at)];
    from[AXIS] = index < 0 ? index + ROW_LENGTH : index;
#elif OP_GATHER_ND
    // The output's axes are the batch's, one for the tuples, and those of the data that no tuple names.
    const int sizes[4] = SIZES_OF(INPUT0);
    int tuple = 0;
    for (int axis = 0; axis <= BATCH_DIMS; ++axis)
        tuple = tuple * output_sizes[axis] + at[axis];
    for (int axis = 0; axis < 4; ++axis) {
        const int n = axis - BATCH_DIMS;
        from[axis] = n < 0 ? at[axis] : n < DEPTH ? indices[tuple * DEPTH + n] : at[axis + 1 - DEPTH];
        from[axis] += from[axis] < 0 ? sizes[axis] : 0;
    }
#endif
    output[AT(OUTPUT, at)] = input[AT(INPUT0, from)];
}
