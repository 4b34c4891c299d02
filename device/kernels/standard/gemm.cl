// op: gemm
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_BATCH_NUM

// A matrix has its rows along b, and its columns along f.
#define ENTRY(T, turned, i, j) (turned ? GET_DATA_INDEX(T, j, i, 0, 0) : GET_DATA_INDEX(T, i, j, 0, 0))

KERNEL(gemm)(
    const __global INPUT0_TYPE* a,
    const __global INPUT1_TYPE* b,
#if INPUT2_TERM
    const __global INPUT2_TYPE* c,
#endif
    __global OUTPUT_TYPE* output)
{
    const int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < (TRANSA ? INPUT0_BATCH_NUM : INPUT0_FEATURE_NUM); ++k)
        sum += INPUT0_LOAD(a, ENTRY(INPUT0, TRANSA, row, k)) * INPUT1_LOAD(b, ENTRY(INPUT1, TRANSB, k, column));
    sum *= ALPHA;
#if INPUT2_TERM
    if (BETA != 0)
        sum += BETA * INPUT2_LOAD(c, GET_DATA_INDEX_SAFE(INPUT2, row, column, 0, 0));
#endif
    OUTPUT_STORE(output, GET_DATA_INDEX(OUTPUT, row, column, 0, 0), sum);
}
