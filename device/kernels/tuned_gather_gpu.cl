// op: index_select
// layouts: input0=bfyx output=bfyx
// dtypes: input0=f32
// defines: ITEMS=128 COPIES=2
// global_size: ceil_div(OUTPUT_LENGTH, 4 * ITEMS * COPIES) * ITEMS
// local_size: ITEMS
// precondition: none

// Neighbouring work-items copy neighbouring runs of four elements, as vectors where the tensors allow it. Each has
// COPIES runs in flight before it stores any.

#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)
#define IS_DENSE(T) (T##_OFFSET == 0 && T##_BATCH_PITCH == T##_FEATURE_NUM * pixels)
#define B(element) ((element) / pixels / OUTPUT_FEATURE_NUM)
#define F(element) ((element) / pixels % OUTPUT_FEATURE_NUM)
#define AT(T, element, f) GET_DATA_INDEX(T, B(element), f, (element) % pixels / OUTPUT_SIZE_X, (element) % pixels % OUTPUT_SIZE_X)
#define SOURCE(element) AT(INPUT0, element, (uint)indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, F(element))])

KERNEL(tuned_gather_gpu)(
    const __global uint* restrict input, const __global INPUT1_TYPE* restrict indices, __global uint* restrict output)
{
    const uint pixels = OUTPUT_SIZE_Y * OUTPUT_SIZE_X, length = OUTPUT_LENGTH;
    const bool in_vectors = pixels % 4 == 0 && IS_DENSE(INPUT0) && IS_DENSE(OUTPUT);
    const uint start = get_group_id(0) * 4 * ITEMS * COPIES, item = get_local_id(0);
    if (in_vectors) {
        uint4 values[COPIES];
        EACH(n, COPIES) values[n] = *(const __global uint4*)(input + SOURCE(min(start + 4 * (item + n * ITEMS), length - 4)));
        EACH(n, COPIES)
            if (start + 4 * (item + n * ITEMS) < length)
                ((__global uint4*)(output + start))[item + n * ITEMS] = values[n];
        return;
    }
    uint values[4 * COPIES];
    EACH(n, 4 * COPIES) {
        const uint element = min(start + item + n * ITEMS, length - 1), chosen = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, F(element))];
        values[n] = input[IS_DENSE(INPUT0) ? (B(element) * INPUT0_FEATURE_NUM + chosen) * pixels + element % pixels : AT(INPUT0, element, chosen)];
    }
    EACH(n, 4 * COPIES) {
        const uint element = start + item + n * ITEMS;
        if (element < length)
            output[IS_DENSE(OUTPUT) ? element : AT(OUTPUT, element, F(element))] = values[n];
    }
}
