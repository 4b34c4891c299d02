// op: index_select
// layouts: input0=bfyx input1=bfyx output=bfyx
// dtypes: input0=f32 input1=i32 output=f32
// global_size: (OUTPUT_BATCH_NUM * OUTPUT_BATCH_PITCH + 7) / 8 * 8
// local_size: 8
// precondition: OUTPUT_BATCH_PITCH == OUTPUT_FEATURE_NUM * OUTPUT_SIZE_Y * OUTPUT_SIZE_X && OUTPUT_PAD_BEFORE_BATCH_NUM == 0 && OUTPUT_PAD_AFTER_BATCH_NUM == 0

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    const int id = get_global_id(0);
    const int n = min(id, (int)(OUTPUT_BATCH_NUM * OUTPUT_BATCH_PITCH) - 1);
    const int x = n % (int)OUTPUT_SIZE_X;
    const int y = n / (int)OUTPUT_Y_PITCH % (int)OUTPUT_SIZE_Y;
    const int f = n / (int)OUTPUT_FEATURE_PITCH % (int)OUTPUT_FEATURE_NUM;
    const int b = n / (int)OUTPUT_BATCH_PITCH;
    const int source = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];
    output[id] = input[GET_DATA_INDEX(INPUT0, b, source, y, x)];
}
