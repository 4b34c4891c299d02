// op: reorder
// layouts: input0=bfyx|b_fs_yx_fsv16 output=b_fs_yx_fsv16|bfyx
// dtypes: input0=f32
// defines: PIXELS=128
// input_tail: any
// global_size: ceil_div(OUTPUT_BATCH_NUM * ceil_div(OUTPUT_FEATURE_NUM, 16) * OUTPUT_SIZE_Y * OUTPUT_SIZE_X, PIXELS) * PIXELS * 4
// local_size: PIXELS * 4
// precondition: none

// A work-group moves 16 features of PIXELS pixels, and each work-item four features of one. Neighbours write
// neighbouring elements; the cache gathers their reads, so local memory is not needed.

#define EACH(n) _Pragma("unroll") for (int n = 0; n < 4; ++n)
#define AT(T, f) T##_GET_INDEX(b, f, y, x)
#define IS_QUAD(T) (!T##_SIMPLE && T##_PAD_BEFORE_FEATURE_NUM % 4 == 0 && (OUTPUT_FEATURE_NUM % 16 == 0 || count >= 4))

KERNEL(tuned_reorder_gpu)(const __global uint* restrict input, __global uint* restrict output)
{
    const uint item = get_local_id(0), quad = OUTPUT_SIMPLE ? item / PIXELS : item % 4;
    const uint pixel = get_group_id(0) * PIXELS + (OUTPUT_SIMPLE ? item % PIXELS : item / 4);
    const uint row = pixel / OUTPUT_SIZE_X, plane = row / OUTPUT_SIZE_Y, blocks = (OUTPUT_FEATURE_NUM + 15) / 16;
    const int b = plane / blocks, f = plane % blocks * 16 + quad * 4;
    const int y = row % OUTPUT_SIZE_Y, x = pixel % OUTPUT_SIZE_X, count = OUTPUT_FEATURE_NUM - f;
    if (b >= OUTPUT_BATCH_NUM || count <= 0)
        return;

    uint lanes[4];
    if (IS_QUAD(INPUT0)) {
        const uint4 four = *(const __global uint4*)(input + AT(INPUT0, f));
        lanes[0] = four.s0, lanes[1] = four.s1, lanes[2] = four.s2, lanes[3] = four.s3;
    } else {
        EACH(n) lanes[n] = n < count ? input[AT(INPUT0, f + n)] : 0;
    }
    if (IS_QUAD(OUTPUT)) {
        *(__global uint4*)(output + AT(OUTPUT, f)) = (uint4)(lanes[0], lanes[1], lanes[2], lanes[3]);
    } else {
        EACH(n) if (n < count) output[AT(OUTPUT, f + n)] = lanes[n];
    }

#if !OUTPUT_SIMPLE
    if (count <= 4)
        for (int tail = f + count + OUTPUT_PAD_AFTER_FEATURE_NUM; (OUTPUT_PAD_BEFORE_FEATURE_NUM + tail) % 16; ++tail)
            output[AT(OUTPUT, tail)] = 0;
#endif
}
