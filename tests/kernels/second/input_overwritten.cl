// op: index_select
// layouts: input0=bfyx input1=bfyx output=bfyx
// dtypes: input0=f32 input1=i32 output=f32
// global_size: OUTPUT_FEATURE_NUM
// local_size: none
// precondition: none

KERNEL(index_select)(
    const __global INPUT0_TYPE* input,
    __global INPUT1_TYPE* indices,
    __global OUTPUT_TYPE* output)
{
    const int f = get_global_id(0);
    __global INPUT1_TYPE* source = indices + (GET_DATA_INDEX(INPUT1, 0, 0, 0, f));
    const int plane = (*source += INPUT0_PAD_BEFORE_FEATURE_NUM) * INPUT0_FEATURE_PITCH;

    for (int b = 0; b < (int)OUTPUT_BATCH_NUM; ++b) {
        const int image = (b + INPUT0_PAD_BEFORE_BATCH_NUM) * INPUT0_BATCH_PITCH + plane;
        for (int y = 0; y < (int)OUTPUT_SIZE_Y; ++y) {
            const int row = image + (y + INPUT0_PAD_BEFORE_SIZE_Y) * INPUT0_Y_PITCH;
            for (int x = 0; x < (int)OUTPUT_SIZE_X; ++x)
                output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = input[row + x + INPUT0_PAD_BEFORE_SIZE_X];
        }
    }
}
