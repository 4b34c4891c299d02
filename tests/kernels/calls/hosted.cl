// op: ops.py:same
// layouts: input0=bf
// host_rules: host.py
__kernel void by_ones(__global const float* x, __global float* y, int2 start, int2 pitch)
{
    const int2 at = start + (int)get_global_id(1) * pitch + (int)get_global_id(0);
    y[at.y] = x[at.x];
}

#ifdef WIDTH
__kernel void by_runs(__global const float* x, __global float* y, int2 start, int2 pitch)
{
    const int2 at = start + (int)get_global_id(1) * pitch + WIDTH * (int)get_global_id(0);
    for (int i = 0; i < WIDTH; i++)
        y[at.y + i] = x[at.x + i];
}
#endif
