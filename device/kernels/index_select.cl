// op: index_select
// like: index_select_gpu_ref
// layouts: input0=bfyx|yxfb
// features: axes reverse

// Gathers along one axis, or reverses along several, on clDNN's grid. Tensors may be padded.

// Not UNIT_TYPE, which the indices make too wide for u8 data (K5).
#define ELEMENT INPUT0_BITS_TYPE

#ifdef REVERSE
#define SOURCE(n, size) ((size) - 1 - (n))
#else
#define SOURCE(n, size) indices[GET_DATA_INDEX(INPUT1, 0, 0, 0, n)]
#endif

KERNEL(index_select)(
    const __global ELEMENT* input,
#ifndef REVERSE
    const __global INPUT1_TYPE* indices,
#endif
    __global ELEMENT* output)
{
    const int3 id = (int3)((int)get_global_id(0), (int)get_global_id(1), (int)get_global_id(2));
    // The work-item covers rows `top` to `bottom` and columns `left` to `right` of one plane.
    int b = id.x, f = id.z, top = 0, bottom = OUTPUT_SIZE_Y - 1, left = 0, right = OUTPUT_SIZE_X - 1;
#if AXES_NUMBER > 1 || defined(INDEX_SELECT_AXIS_Y)
    top = bottom = id.y;
#elif defined(INDEX_SELECT_AXIS_X)
    left = right = id.y;
#elif defined(INDEX_SELECT_AXIS_FEATURE)
    f = id.y;
    top = bottom = id.z;
#else
    b = id.y;
#endif

    for (int y = top; y <= bottom; ++y)
        for (int x = left; x <= right; ++x) {
            int from_b = b, from_f = f, from_y = y, from_x = x;
#ifdef INDEX_SELECT_AXIS_BATCH
            from_b = SOURCE(b, OUTPUT_BATCH_NUM);
#endif
#ifdef INDEX_SELECT_AXIS_FEATURE
            from_f = SOURCE(f, OUTPUT_FEATURE_NUM);
#endif
#ifdef INDEX_SELECT_AXIS_Y
            from_y = SOURCE(y, OUTPUT_SIZE_Y);
#endif
#ifdef INDEX_SELECT_AXIS_X
            from_x = SOURCE(x, OUTPUT_SIZE_X);
#endif
            output[GET_DATA_INDEX(OUTPUT, b, f, y, x)] = input[GET_DATA_INDEX(INPUT0, from_b, from_f, from_y, from_x)];
        }
}
