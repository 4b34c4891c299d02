// op: ops.py:row_sum
// global_size: 16, OUTPUT_BATCH_NUM
// local_size: 16, 1

#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]

__attribute__((intel_reqd_sub_group_size(8)))
kernel void row_sum(const global float* input, global float* output)
{
    local float partial[2];
    const int row = get_global_id(1), lane = get_sub_group_local_id();
    float sum = 0;
    if (FAULT == 3 && get_local_id(0) == 0) // No barrier orders global memory before the next write.
        OUT(0) = 1;
    for (int i = get_local_id(0); i < INPUT0_FEATURE_NUM; i += 16)
        sum += IN(i);
    sum = sub_group_reduce_add(sum);
    if (lane == 0)
        partial[get_sub_group_id()] = sum;
    if (FAULT != 1)
        barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_id() == 1 && (FAULT != 2 || lane < 2)) {
        sum = sub_group_reduce_add(lane < 2 ? partial[lane] : 0);
        if (lane == 0)
            OUT(0) = sum;
    }
}
