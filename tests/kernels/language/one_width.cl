// op: ops.py:row_sum
// global_size: 32, OUTPUT_BATCH_NUM
// local_size: 32, 1

#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]

// It takes its work-group for one sub-group, and does not say so.
kernel void row_sum(const global float* input, global float* output)
{
    const int row = get_global_id(1);
    float sum = 0;
    for (int i = get_local_id(0); i < INPUT0_FEATURE_NUM; i += FAULT ? 33 : 32)
        sum += IN(i);
    sum = sub_group_reduce_add(sum);
    if (get_local_id(0) == 0)
        OUT(0) = sum;
}
