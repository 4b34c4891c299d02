// op: winograd_output
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

// Takes rows out of the domain of F(2, 3): each tile of four values gives two columns.

#define TILE(n) convert_float(INPUT0_LOAD(input, INPUT0_GET_INDEX(b, f, y, x / 2 * 4 + (n))))

KERNEL(winograd_output)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    const float value = x % 2 == 0 ? TILE(0) + TILE(1) + TILE(2) : TILE(1) - TILE(2) - TILE(3);
    OUTPUT_STORE(output, OUTPUT_GET_INDEX(b, f, y, x), value);
}
