// op: ops.py:blocks_twice
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_BATCH_NUM
// local_size: 8, 1
// precondition: INPUT0_FEATURE_PITCH == 1

#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]

__attribute__((intel_reqd_sub_group_size(8)))
kernel void twice(const global float* input, global float* output)
{
    // With the fault, each lane makes up for what the block read adds, and so reads the right word.
    const int i = get_global_id(0), row = get_global_id(1), lane = get_sub_group_local_id();
    const int own = FAULT ? 7 - lane : lane, first = i - lane;
    OUT(first + own) = 2 * as_float(intel_sub_group_block_read((const global uint*)&IN(first) + own - lane));
}
