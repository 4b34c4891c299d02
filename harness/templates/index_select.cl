// op: index_select
// layouts: input0=bfyx input1=bfyx output=bfyx
// dtypes: input0=f32 input1=i32
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input, const __global INPUT1_TYPE* indices, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = (int)get_global_id(2) % OUTPUT_FEATURE_NUM, b = (int)get_global_id(2) / OUTPUT_FEATURE_NUM;
    // The indices lie along x.
    const int chosen = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = input[GET_DATA_INDEX(INPUT0, b, chosen, y, x)];
}
