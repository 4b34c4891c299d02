// op: index_select
// layouts: input0=byxf input1=bfyx output=yxfb
// dtypes: input0=i32 input1=i32 output=i32
// global_size: (OUTPUT_FEATURE_NUM + 3) / 4 * 4, (OUTPUT_SIZE_X + 1) / 2 * 2, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: 4, 2, 1
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    const int f = min((int)get_global_id(0), (int)OUTPUT_FEATURE_NUM - 1);
    const int x = min((int)get_global_id(1), (int)OUTPUT_SIZE_X - 1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int source = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = input[GET_DATA_INDEX(INPUT0, b, source, y, x)];
}
