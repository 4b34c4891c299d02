// op: ops.py:products
// layouts: input0=bf input1=bf
// dtypes: input0=q4_0 input1=f32 output=f32
// tensor_views: input0=offset+padded
// arguments: input0, INPUT0_OFFSET, INPUT0_BATCH_PITCH, INPUT0_FEATURE_NUM / 32, input1, output
// global_size: INPUT0_BATCH_NUM
typedef struct { ushort d; uchar quants[16]; } block;

__kernel void products(__global const block* w, int start, int pitch, int blocks, __global const float* x, __global float* y)
{
    float total = 0;
    for (int n = 0; n < blocks; n++) {
        __global const block* own = w + start + get_global_id(0) * pitch + n;
        float dot = 0, sum = 0;
        for (int i = 0; i < 16; i++) {
            dot += (own->quants[i] & 15) * x[32 * n + i] + (own->quants[i] >> 4) * x[32 * n + i + 16];
            sum += x[32 * n + i] + x[32 * n + i + 16];
        }
        total += vload_half(0, (__global const half*)&own->d) * (dot - 8 * sum);
    }
    y[get_global_id(0)] = total;
}
