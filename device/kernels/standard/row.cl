// op: softmax
// global_size: INPUT0_LENGTH / ROW_LENGTH

#include "places.h"

// A work-item has one row along AXIS.
#define EACH_IN_ROW for (at[AXIS] = 0; at[AXIS] < ROW_LENGTH; ++at[AXIS])
#define VALUE INPUT0_LOAD(input, AT(INPUT0, at))

#if OP_TOP_K
// A NaN counts as the greatest, and of equals the lower index comes first.
static bool precedes(float a, int i, float b, int j)
{
    if (a == b || (isnan(a) && isnan(b)))
        return i < j;
    return (isnan(a) || a > b) == LARGEST;
}

#endif
KERNEL(row)(
    const __global INPUT0_TYPE* input,
#if OP_TOP_K
    __global OUTPUT_TYPE* output,
    __global OUTPUT1_TYPE* indices)
#else
    __global OUTPUT_TYPE* output)
#endif
{
    int rows[4] = SIZES_OF(INPUT0), at[4];
    rows[AXIS] = 1;
    unravel(get_global_id(0), rows, at);

#if OP_SOFTMAX || OP_LOG_SOFTMAX
    float top = -INFINITY, sum = 0;
    EACH_IN_ROW top = fmax(top, VALUE);
    EACH_IN_ROW sum += exp(VALUE - top);
#endif
#if OP_SOFTMAX
    EACH_IN_ROW OUTPUT_STORE(output, AT(OUTPUT, at), exp(VALUE - top) / sum);
#elif OP_LOG_SOFTMAX
    EACH_IN_ROW OUTPUT_STORE(output, AT(OUTPUT, at), VALUE - top - log(sum));
#elif OP_CUM_SUM
    float sum = 0;
    for (int n = 0; n < ROW_LENGTH; ++n) {
        at[AXIS] = REVERSE ? ROW_LENGTH - 1 - n : n;
        const float before = sum;
        sum += VALUE;
        OUTPUT_STORE(output, AT(OUTPUT, at), EXCLUSIVE ? before : sum);
    }
#elif OP_ARG_MAX
    float top = -INFINITY;
    int index = 0, sizes[4] = SIZES_OF(OUTPUT);
    EACH_IN_ROW if (VALUE > top || (SELECT_LAST_INDEX && VALUE == top)) {
        top = VALUE;
        index = at[AXIS];
    }
    // Dropping the axis does not change the order of the results, so this serves either `keepdims`.
    unravel(get_global_id(0), sizes, at);
    output[AT(OUTPUT, at)] = index;
#elif OP_TOP_K
    // Each turn takes the best of those that come after the last one taken.
    const int sizes[4] = SIZES_OF(OUTPUT);
    float last = 0, best = 0;
    for (int turn = 0, last_index = -1; turn < sizes[AXIS]; ++turn) {
        int index = -1;
        EACH_IN_ROW if (!turn || precedes(last, last_index, VALUE, at[AXIS]))
            if (index < 0 || precedes(VALUE, at[AXIS], best, index)) {
                best = VALUE;
                index = at[AXIS];
            }
        at[AXIS] = turn;
        OUTPUT_STORE(output, AT(OUTPUT, at), best);
        indices[AT(OUTPUT1, at)] = last_index = index;
        last = best;
    }
#endif
}
