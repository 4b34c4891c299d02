// op: index_select
// layouts: input0=byxf input1=bfyx output=bfyx
// dtypes: input0=f32 input1=i32 output=f32
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    const int f = get_global_id(0);
    const int x = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const __global INPUT0_TYPE* pixel = input + (GET_DATA_INDEX(INPUT0, b, 0, y, x));
    const int source = indices[f * INPUT1_X_PITCH];
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = pixel[source];
}
