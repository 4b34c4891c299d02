// op: ops.py:twice
// options: -cl-std=CL2.0
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_BATCH_NUM
// local_size: 8, 2

#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]

kernel void twice(const global float* input, global float* output)
{
    local float tile[2][8];
    const int own = get_local_id(0), mirrored = get_local_size(0) - 1 - own, row = get_global_id(1);
    const int first = get_group_id(0) * (FAULT ? get_local_size(0) : get_enqueued_local_size(0));
    tile[get_local_id(1)][own] = IN(first + own);
    barrier(CLK_LOCAL_MEM_FENCE);
    OUT(first + mirrored) = 2 * tile[get_local_id(1)][mirrored];
}
