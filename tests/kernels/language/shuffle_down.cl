// op: ops.py:row_sum
// global_size: 8, OUTPUT_BATCH_NUM
// local_size: 8, 1

#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]

__attribute__((intel_reqd_sub_group_size(8)))
kernel void row_sum(const global float* input, global float* output)
{
    const int row = get_global_id(1), lane = get_sub_group_local_id();
    float sum = 0;
    for (int i = lane; i < INPUT0_FEATURE_NUM; i += 8)
        sum += IN(i);
    // The upper lanes get undefined values, which never reach lane 0.
    for (int delta = FAULT ? 8 : 4; delta; delta /= 2)
        sum += sub_group_shuffle_down(sum, delta);
    if (lane == 0)
        OUT(0) = sum;
}
