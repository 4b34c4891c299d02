// op: reorder
// layouts: input0=byxf output=byxf
// dtypes: input0=f32 output=i8
// global_size: (OUTPUT_FEATURE_NUM + 7) / 8, OUTPUT_SIZE_X, OUTPUT_SIZE_Y * OUTPUT_BATCH_NUM
// local_size: none
// precondition: none

KERNEL(reorder)(
    const __global INPUT0_TYPE* input,
    __global OUTPUT_TYPE* output)
{
    const int f = get_global_id(0) * 8;
    const int x = get_global_id(1);
    const int y = (int)get_global_id(2) % (int)OUTPUT_SIZE_Y;
    const int b = (int)get_global_id(2) / (int)OUTPUT_SIZE_Y;
    const __global float* src = input + (GET_DATA_INDEX(INPUT0, b, f, y, x));
    __global char* dst = output + (GET_DATA_INDEX(OUTPUT, b, f, y, x));
    const int left = (int)OUTPUT_FEATURE_NUM - f;

    if (left >= 8) {
        vstore8(convert_char8_sat_rte(vload8(0, src)), 0, dst);
        return;
    }
    if (left & 4)
        vstore4(convert_char4_sat_rte(vload4(0, src)), 0, dst);
    if (left & 2)
        vstore2(convert_char2_sat_rte(vload2(0, src + (left & 4))), 0, dst + (left & 4));
    else if (left & 1)
        dst[left - 1] = convert_char_sat_rte(src[left - 1]);
}
