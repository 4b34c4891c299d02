// op: mat_mul
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

// The matrices lie in y and x. The _SAFE form wraps each coordinate, which broadcasts b and f.
#define A(k) INPUT0_LOAD(first, GET_DATA_INDEX_SAFE(INPUT0, b, f, row, k))
#define B(k) INPUT1_LOAD(second, GET_DATA_INDEX_SAFE(INPUT1, b, f, k, column))

KERNEL(mat_mul)(
    const __global INPUT0_TYPE* first,
    const __global INPUT1_TYPE* second,
#if OP_MAT_MUL_INTEGER
    const __global INPUT2_TYPE* first_zero,
    const __global INPUT3_TYPE* second_zero,
#endif
    __global OUTPUT_TYPE* output)
{
    const int column = get_global_id(0), row = get_global_id(1);
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
#if OP_MAT_MUL_INTEGER
    int sum = 0;
    for (int k = 0; k < INPUT0_SIZE_X; ++k)
        sum += (A(k) - first_zero[PER_AXIS ? row : 0]) * (B(k) - second_zero[PER_AXIS ? column : 0]);
#else
    float sum = 0;
    for (int k = 0; k < INPUT0_SIZE_X; ++k)
        sum += A(k) * B(k);
#endif
    OUTPUT_STORE(output, GET_DATA_INDEX(OUTPUT, b, f, row, column), sum);
}
