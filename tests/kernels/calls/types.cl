// op: reorder
// dtypes: input0=bf16|u16|bool|f64 output=f32
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
KERNEL(convert)(__global const INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    OUTPUT_STORE(output, OUTPUT_GET_INDEX(b, f, y, x), INPUT0_LOAD(input, INPUT0_GET_INDEX(b, f, y, x)));
}
