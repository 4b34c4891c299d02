// op: index_select
// layouts: input0=yxfb input1=bfyx output=yxfb
// dtypes: input0=f32 input1=i32 output=f32
// global_size: OUTPUT_BATCH_NUM * OUTPUT_FEATURE_NUM, OUTPUT_SIZE_X, OUTPUT_SIZE_Y
// local_size: none
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    const int id = get_global_id(0);
    const int b = id % (int)OUTPUT_BATCH_NUM;
    const int f = id % (int)OUTPUT_FEATURE_NUM;
    const int x = get_global_id(1);
    const int y = get_global_id(2);
    const int source = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = input[GET_DATA_INDEX(INPUT0, b, source, y, x)];
}
