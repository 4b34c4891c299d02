// op: reorder
// layouts: input0=bfyx output=byxf
// dtypes: input0=f32 output=f32
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

// GET_INDEX knows blocked layouts too. A blocked output has a tail, which this kernel would have to zero.
KERNEL(reorder)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = (int)get_global_id(2) % OUTPUT_FEATURE_NUM, b = (int)get_global_id(2) / OUTPUT_FEATURE_NUM;
    OUTPUT_STORE(output, OUTPUT_GET_INDEX(b, f, y, x), INPUT0_LOAD(input, INPUT0_GET_INDEX(b, f, y, x)));
}
