// Packs features into blocks of 16. It has a fault: the spare lanes of the last block keep whatever they held.
//
// op: reorder
// layouts: input0=bfyx output=b_fs_yx_fsv16
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

KERNEL(to_blocked)(const __global float* input, __global float* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    output[OUTPUT_GET_INDEX(b, f, y, x)] = input[INPUT0_GET_INDEX(b, f, y, x)];
}
