// op: ops.py:shifted
// layouts: input0=bf
// in_place: output=input0|none
// global_size: INPUT0_BATCH_NUM
KERNEL(shifted)(__global const float* input, __global float* output)
{
    const int row = get_global_id(0);
    for (int n = INPUT0_FEATURE_NUM - 1; n >= 0; n--)
        output[OUTPUT_GET_INDEX(row, n)] = input[INPUT0_GET_INDEX(row, max(n - 1, 0))];
}
