// op: reorder
// layouts: input0=bfyx output=byxf
// dtypes: input0=f32 output=i8
// global_size: (OUTPUT_FEATURE_NUM + 3) / 4, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

char quantise(float v)
{
    return isnan(v) ? (char)0 : convert_char_sat_rte(v);
}

KERNEL(reorder)(
    const __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output)
{
    const int f = get_global_id(0) * 4;
    const int x = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const int count = min(4, (int)OUTPUT_FEATURE_NUM - f);
    const __global float* src = input + (GET_DATA_INDEX(INPUT0, b, f, y, x));
    __global char* dst = output + (GET_DATA_INDEX(OUTPUT, b, f, y, x));

    if (count + (int)OUTPUT_PAD_AFTER_FEATURE_NUM >= 4) {
        char4 block = (char4)(0);
        block.s0 = quantise(src[0]);
        if (count > 1) block.s1 = quantise(src[INPUT0_FEATURE_PITCH]);
        if (count > 2) block.s2 = quantise(src[2 * INPUT0_FEATURE_PITCH]);
        if (count > 3) block.s3 = quantise(src[3 * INPUT0_FEATURE_PITCH]);
        vstore4(block, 0, dst);
    } else {
        for (int k = 0; k < count; ++k)
            dst[k] = quantise(src[k * INPUT0_FEATURE_PITCH]);
    }
}
