// op: max_pool.py
// layouts: input0=bfyx|byxf
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

KERNEL(max_pool)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = (int)get_global_id(2) % OUTPUT_FEATURE_NUM, b = (int)get_global_id(2) / OUTPUT_FEATURE_NUM;
    float largest = -INFINITY;
    for (int j = 0; j < WINDOW; ++j)
        for (int i = 0; i < WINDOW; ++i)
            largest = fmax(largest, input[GET_DATA_INDEX(INPUT0, b, f, y * STRIDE + j, x * STRIDE + i)]);
    output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = largest;
}
