// op: reorder
// layouts: input0=bfyx output=yxfb
// dtypes: input0=f32 output=i8
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

KERNEL(reorder)(
    const __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output)
{
    const int f = get_global_id(0);
    const int x = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const float v = input[GET_DATA_INDEX(INPUT0, b, f, y, x)];
    const float bounded = isnan(v) ? 0.0f : clamp(v, -128.0f, 127.0f);
    const int fixed = convert_int_rte(bounded * 256.0f) + 128 * 256;
    const int odd = (fixed >> 8) & 1;
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = (char)(((fixed + 127 + odd) >> 8) - 128);
}
