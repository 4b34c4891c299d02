// op: index_select
// layouts: input0=bfyx input1=bfyx output=bfyx
// dtypes: input0=f32 input1=i32 output=f32
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM
// local_size: none
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    const int f = get_global_id(2);
    const int source = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];
    int from = GET_DATA_INDEX(INPUT0, 0, source, y, x);
    int to = GET_DATA_INDEX(OUTPUT, 0, f, y, x);

    for (int b = 0; b < (int)OUTPUT_BATCH_NUM; ++b) {
        output[to] = input[from];
        from += INPUT0_BATCH_PITCH;
        to += OUTPUT_FEATURE_NUM * OUTPUT_FEATURE_PITCH;
    }
}
