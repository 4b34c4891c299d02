// op: reorder
// layouts: input0=bfyx output=b_fs_yx_fsv4
// dtypes: input0=f32 output=i8
// global_size: (OUTPUT_SIZE_X + 3) / 4 * 4, (OUTPUT_FEATURE_NUM + 3) / 4 * 4, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: 4, 4, 1
// precondition: OUTPUT_PAD_BEFORE_FEATURE_NUM == 0 && OUTPUT_PAD_AFTER_FEATURE_NUM == 0

char quantise(float v)
{
    return isnan(v) ? (char)0 : convert_char_sat_rte(v);
}

KERNEL(reorder)(
    const __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output)
{
    __local float tile[4][5];
    const int i = get_local_id(0), j = get_local_id(1);
    const int slice = get_group_id(1), slices = get_num_groups(1);
    const int x = get_global_id(0), f = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int rows = OUTPUT_PAD_BEFORE_SIZE_Y + OUTPUT_SIZE_Y + OUTPUT_PAD_AFTER_SIZE_Y;
    const int cols = OUTPUT_PAD_BEFORE_SIZE_X + OUTPUT_SIZE_X + OUTPUT_PAD_AFTER_SIZE_X;

    if (x < (int)INPUT0_SIZE_X && f < (int)INPUT0_FEATURE_NUM)
        tile[j][i] = input[GET_DATA_INDEX(INPUT0, b, f, y, x)];
    barrier(CLK_LOCAL_MEM_FENCE);

    const int column = x - i + j;
    if (column < (int)OUTPUT_SIZE_X) {
        const int row = ((b + OUTPUT_PAD_BEFORE_BATCH_NUM) * slices + slice) * rows + y + OUTPUT_PAD_BEFORE_SIZE_Y;
        const int to = (row * cols + column + OUTPUT_PAD_BEFORE_SIZE_X) * 4 + i;
        output[to] = slice * 4 + i < (int)OUTPUT_FEATURE_NUM ? quantise(tile[i][j]) : (char)0;
    }
}
