// op: matmul.py
// defines: TILE=4|8
// global_size: align(OUTPUT_SIZE_X, TILE), align(OUTPUT_SIZE_Y, TILE), OUTPUT_BATCH_NUM
// local_size: TILE, TILE, 1

KERNEL(matmul)(const __global INPUT0_TYPE* left, const __global INPUT1_TYPE* right, __global OUTPUT_TYPE* output)
{
    __local float left_tile[TILE][TILE];
    __local float right_tile[TILE][TILE];
    const int column = get_global_id(0), row = get_global_id(1), b = get_global_id(2);
    const int i = get_local_id(0), j = get_local_id(1);
    const int rows = OUTPUT_SIZE_Y, columns = OUTPUT_SIZE_X, depth = INPUT0_SIZE_X;
    float sum = 0;
    for (int k = 0; k < depth; k += TILE) {
        left_tile[j][i] = row < rows && k + i < depth ? left[GET_DATA_INDEX(INPUT0, b, 0, row, k + i)] : 0;
        right_tile[j][i] = k + j < depth && column < columns ? right[GET_DATA_INDEX(INPUT1, b, 0, k + j, column)] : 0;
        barrier(CLK_LOCAL_MEM_FENCE); // The tiles are full.
        for (int n = 0; n < TILE; ++n)
            sum += left_tile[j][n] * right_tile[n][i];
        barrier(CLK_LOCAL_MEM_FENCE); // All have done with them.
    }
    if (row < rows && column < columns)
        output[GET_DATA_INDEX(OUTPUT, b, 0, row, column)] = sum;
}
