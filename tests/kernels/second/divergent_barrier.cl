// op: index_select
// layouts: input0=bfyx input1=bfyx output=bfyx
// dtypes: input0=f32 input1=i32 output=f32
// global_size: 8, OUTPUT_FEATURE_NUM, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: 8, 1, 1
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    __local INPUT0_TYPE stage[8];
    const int lane = get_local_id(0);
    const int f = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int source = indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, f)];

    for (int x = lane; x < (int)OUTPUT_SIZE_X; x += 8) {
        stage[lane] = input[GET_DATA_INDEX(INPUT0, b, source, y, x)];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane == 0) {
            __global OUTPUT_TYPE* dst = output + (GET_DATA_INDEX(OUTPUT, b, f, y, x));
            for (int k = 0; k < min(8, (int)OUTPUT_SIZE_X - x); ++k)
                dst[k] = stage[k];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
