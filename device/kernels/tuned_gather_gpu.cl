// op: index_select
// layouts: input0=bfyx output=bfyx
// dtypes: input0=f32
// defines: ITEMS=128 COPIES=4
// global_size: ceil_div(OUTPUT_BATCH_NUM * OUTPUT_FEATURE_NUM * OUTPUT_SIZE_Y * OUTPUT_SIZE_X, ITEMS * COPIES) * ITEMS
// local_size: ITEMS
// precondition: none

// Neighbouring work-items copy neighbouring elements. Each has COPIES loads in flight before it stores any.

#define EACH(n) _Pragma("unroll") for (int n = 0; n < COPIES; ++n)

KERNEL(tuned_gather_gpu)(
    const __global uint* restrict input, const __global INPUT1_TYPE* restrict indices, __global uint* restrict output)
{
    const uint pixels = OUTPUT_SIZE_Y * OUTPUT_SIZE_X, length = OUTPUT_BATCH_NUM * OUTPUT_FEATURE_NUM * pixels;
    const uint first = get_group_id(0) * ITEMS * COPIES + get_local_id(0);
    uint values[COPIES], targets[COPIES];
    EACH(n) {
        const uint element = min(first + n * ITEMS, length - 1), plane = element / pixels, pixel = element % pixels;
        const uint b = plane / OUTPUT_FEATURE_NUM, f = plane % OUTPUT_FEATURE_NUM;
        const uint y = pixel / OUTPUT_SIZE_X, x = pixel % OUTPUT_SIZE_X;
        const uint chosen = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];
        values[n] = input[GET_DATA_INDEX(INPUT0, b, chosen, y, x)];
        targets[n] = GET_DATA_INDEX(OUTPUT, b, f, y, x);
    }
    EACH(n) if (first + n * ITEMS < length) output[targets[n]] = values[n];
}
