// op: softmax.py
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_BATCH_NUM

KERNEL(softmax)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1), b = get_global_id(2);
    float largest = -INFINITY, sum = 0;
    for (int f = 0; f < INPUT0_FEATURE_NUM; ++f)
        largest = fmax(largest, input[GET_DATA_INDEX(INPUT0, b, f, y, x)]);
    for (int f = 0; f < INPUT0_FEATURE_NUM; ++f)
        sum += exp(input[GET_DATA_INDEX(INPUT0, b, f, y, x)] - largest);
    for (int f = 0; f < INPUT0_FEATURE_NUM; ++f)
        output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = exp(input[GET_DATA_INDEX(INPUT0, b, f, y, x)] - largest) / sum;
}
