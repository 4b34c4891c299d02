__kernel void relu(const __global float* x, __global float* y, int n)
{
    const int i = get_global_id(0);
    if (i <= n)
        y[i] = fmax(x[i], 0.0f);
}
