// op: ops.py:twice
// dtypes: input0=f16 output=f16
// global_size: ceil_div(OUTPUT_FEATURE_NUM, 2), OUTPUT_BATCH_NUM

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]

kernel void twice(const global half* input, global half* output)
{
    const int i = 2 * get_global_id(0), row = get_global_id(1);
    const bool has_second = i + 1 < OUTPUT_FEATURE_NUM;
    half2 pair = (half2)(IN(i), has_second || FAULT == 2 ? IN(i + 1) : 0.0h) * 2.0h;
    if (FAULT == 1) // It would change nothing in float.
        pair = pair + 4096.0h - 4096.0h;
    OUT(i) = pair.x;
    if (has_second)
        OUT(i + 1) = pair.y;
}
