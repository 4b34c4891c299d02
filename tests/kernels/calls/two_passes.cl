// op: ops.py:sums
// tensor_views: none
// scratch_buffers: parts=f32(INPUT0_BATCH_NUM * ceil_div(INPUT0_FEATURE_NUM, 8))
// zeroed_buffers: output
// entry: by_eights; total
// arguments: input0, parts, INPUT0_FEATURE_NUM; parts, output, ceil_div(INPUT0_FEATURE_NUM, 8)
// global_size: ceil_div(INPUT0_FEATURE_NUM, 8), INPUT0_BATCH_NUM; INPUT0_BATCH_NUM
__kernel void by_eights(__global const float* x, __global float* parts, int n)
{
    const int part = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int i = 8 * part; i < min(n, 8 * part + 8); i++)
        sum += x[row * n + i];
    parts[row * get_global_size(0) + part] = sum;
}

__kernel void total(__global const float* parts, __global float* sums, int count)
{
    for (int i = 0; i < count; i++)
        sums[get_global_id(0)] += parts[get_global_id(0) * count + i];
}
