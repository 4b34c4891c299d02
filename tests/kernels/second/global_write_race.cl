// op: reorder
// layouts: input0=bfyx output=byxf_af32
// dtypes: input0=f32 output=i8
// global_size: (OUTPUT_FEATURE_NUM + 31) / 32 * 32, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: 32, 1, 1
// precondition: OUTPUT_PAD_BEFORE_FEATURE_NUM == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0

char quantise(float v)
{
    return isnan(v) ? (char)0 : convert_char_sat_rte(v);
}

KERNEL(reorder)(
    const __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output)
{
    const int f = get_global_id(0);
    const int x = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int rows = OUTPUT_PAD_BEFORE_SIZE_Y + OUTPUT_SIZE_Y + OUTPUT_PAD_AFTER_SIZE_Y;
    const int cols = OUTPUT_PAD_BEFORE_SIZE_X + OUTPUT_SIZE_X + OUTPUT_PAD_AFTER_SIZE_X;
    const int row = (b + OUTPUT_PAD_BEFORE_BATCH_NUM) * rows + y + OUTPUT_PAD_BEFORE_SIZE_Y;
    const int lanes = (OUTPUT_FEATURE_NUM + 31) / 32 * 32;
    __global OUTPUT_TYPE* pixel = output + (row * cols + x + OUTPUT_PAD_BEFORE_SIZE_X) * lanes;

    if (f == lanes - 32) {
        for (int word = OUTPUT_FEATURE_NUM / 4; word < lanes / 4; ++word)
            vstore4((char4)(0), word, pixel);
    }
    if (f < (int)OUTPUT_FEATURE_NUM)
        pixel[f] = quantise(input[GET_DATA_INDEX(INPUT0, b, f, y, x)]);
}
