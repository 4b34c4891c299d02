// op: ops.py:difference
// tensor_views: offset, permuted, broadcast, padded
// arguments: input0, INPUT0_OFFSET_BYTES,
//     (ulong4)(INPUT0_X_PITCH_BYTES, INPUT0_Y_PITCH_BYTES, INPUT0_FEATURE_PITCH_BYTES, INPUT0_BATCH_PITCH_BYTES),
//     input1, {INPUT1_OFFSET, {INPUT1_X_PITCH, INPUT1_Y_PITCH, INPUT1_FEATURE_PITCH}, INPUT1_BATCH_PITCH, 7},
//     output, {OUTPUT_OFFSET, {OUTPUT_X_PITCH, OUTPUT_Y_PITCH, OUTPUT_FEATURE_PITCH}, OUTPUT_BATCH_PITCH, 7},
//     OUTPUT_FEATURE_NUM
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
typedef struct { uint offset; int3 inner; long outer; char seven; } view_t;

long place(view_t view, int4 at)
{
    return view.offset + at.x * view.inner.x + at.y * view.inner.y + at.z * view.inner.z + at.w * view.outer + view.seven - 7;
}

__kernel void difference(__global char* a, ulong start, ulong4 nb, __global float* b, view_t b_view,
                         __global float* out, view_t out_view, int features)
{
    const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2) % features, get_global_id(2) / features);
    const float left = *(__global float*)(a + start + at.x * nb.x + at.y * nb.y + at.z * nb.z + at.w * nb.w);
    out[place(out_view, at)] = left - b[place(b_view, at)];
}
