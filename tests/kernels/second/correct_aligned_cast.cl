// op: index_select
// layouts: input0=bfyx input1=bfyx output=bfyx
// dtypes: input0=f32 input1=i32 output=f32
// global_size: (OUTPUT_SIZE_X + 3) / 4, OUTPUT_FEATURE_NUM, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0) * 4;
    const int f = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int source = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];
    const int from = GET_DATA_INDEX(INPUT0, b, source, y, x);
    const int to = GET_DATA_INDEX(OUTPUT, b, f, y, x);
    const int count = min(4, (int)OUTPUT_SIZE_X - x);

    if (count == 4 && (from | to) % 4 == 0) {
        *(__global float4*)(output + to) = *(const __global float4*)(input + from);
    } else {
        for (int k = 0; k < count; ++k)
            output[to + k] = input[from + k];
    }
}
