// op: broadcast_add.py
// layouts: input0=bfyx|b_fs_yx_fsv16 input1=input0
// output_tail: untouched
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

KERNEL(broadcast_add)(const __global INPUT0_TYPE* whole, const __global INPUT1_TYPE* part, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = (int)get_global_id(2) % OUTPUT_FEATURE_NUM, b = (int)get_global_id(2) / OUTPUT_FEATURE_NUM;
    const int from = INPUT1_GET_INDEX(b % INPUT1_BATCH_NUM, f % INPUT1_FEATURE_NUM, y % INPUT1_SIZE_Y, x % INPUT1_SIZE_X);
    output[OUTPUT_GET_INDEX(b, f, y, x)] = whole[INPUT0_GET_INDEX(b, f, y, x)] + part[from];
}
