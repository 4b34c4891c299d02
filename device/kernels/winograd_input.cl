// op: winograd_input
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

// Takes rows into the domain of F(2, 3): tiles of four values, which start two columns apart.

#define COLUMN(n) convert_float(INPUT0_LOAD(input, INPUT0_GET_INDEX(b, f, y, x / 4 * 2 + (n))))

KERNEL(winograd_input)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    const float value = x % 4 == 0 ? COLUMN(0) - COLUMN(2)
                      : x % 4 == 1 ? COLUMN(1) + COLUMN(2)
                      : x % 4 == 2 ? COLUMN(2) - COLUMN(1)
                                   : COLUMN(1) - COLUMN(3);
    OUTPUT_STORE(output, OUTPUT_GET_INDEX(b, f, y, x), value);
}
