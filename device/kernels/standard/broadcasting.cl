// op: add
// global_size: OUTPUT_LENGTH

#include "places.h"

// The _SAFE form wraps each coordinate, and so reads an axis of size 1 at 0.
#define READ(T, input) CAT(T, _LOAD)(input, GET_DATA_INDEX_SAFE(T, at[0], at[1], at[2], at[3]))

KERNEL(broadcasting)(
    const __global INPUT0_TYPE* first,
    const __global INPUT1_TYPE* second,
#if OP_WHERE
    const __global INPUT2_TYPE* third,
#endif
    __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(OUTPUT), at[4];
    unravel(get_global_id(0), sizes, at);
    const float a = READ(INPUT0, first), b = READ(INPUT1, second);
#if OP_ADD
    const float value = a + b;
#elif OP_SUB
    const float value = a - b;
#elif OP_MUL
    const float value = a * b;
#elif OP_DIV
    const float value = a / b;
#elif OP_POW
    const float value = pow(a, b);
#elif OP_MIN
    const float value = isnan(a) || a < b ? a : b;
#elif OP_MAX
    const float value = isnan(a) || a > b ? a : b;
#elif OP_EQUAL
    const int value = a == b;
#elif OP_WHERE
    const float value = a != 0 ? b : READ(INPUT2, third);
#endif
    OUTPUT_STORE(output, AT(OUTPUT, at), value);
}
