// op: layer_normalization
// global_size: INPUT0_LENGTH / INPUT1_LENGTH
// op_parameters: axis=any

#include "places.h"

// A work-item normalises as many elements as there are scales. They follow one another in logical order.
#define COUNT INPUT1_LENGTH
#define EACH for (int n = 0; unravel(get_global_id(0) * COUNT + n, sizes, at), n < COUNT; ++n)
#define VALUE INPUT0_LOAD(input, AT(INPUT0, at))

KERNEL(layer_normalization)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* scale,
#if OP_LAYER_NORMALIZATION
    const __global INPUT2_TYPE* bias,
#endif
    __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(INPUT0), at[4];
#if OP_RMS_NORMALIZATION
    float squares = 0;
    EACH squares += VALUE * VALUE;
    const float factor = rsqrt(squares / COUNT + EPSILON);
    EACH OUTPUT_STORE(output, AT(OUTPUT, at), VALUE * factor * INPUT1_LOAD(scale, n));
#else
    // Two passes, since the mean of the squares less the square of the mean cancels on rows far from zero.
    float sum = 0, squares = 0;
    EACH sum += VALUE;
    const float mean = sum / COUNT;
    EACH squares += (VALUE - mean) * (VALUE - mean);
    const float factor = rsqrt(squares / COUNT + EPSILON);
    EACH OUTPUT_STORE(output, AT(OUTPUT, at), (VALUE - mean) * factor * INPUT1_LOAD(scale, n) + INPUT2_LOAD(bias, n));
#endif
}
