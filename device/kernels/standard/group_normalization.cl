// op: group_normalization
// global_size: NUM_GROUPS, INPUT0_BATCH_NUM

// A work-item normalises one group of channels.
#define CHANNELS (INPUT0_FEATURE_NUM / NUM_GROUPS)
#define EACH \
    for (int f = group * CHANNELS; f < (group + 1) * CHANNELS; ++f) \
        for (int y = 0; y < INPUT0_SIZE_Y; ++y) \
            for (int x = 0; x < INPUT0_SIZE_X; ++x)
#define VALUE INPUT0_LOAD(input, GET_DATA_INDEX(INPUT0, b, f, y, x))

KERNEL(group_normalization)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* scale,
    const __global INPUT2_TYPE* bias,
    __global OUTPUT_TYPE* output)
{
    const int group = get_global_id(0), b = get_global_id(1), count = CHANNELS * INPUT0_SIZE_Y * INPUT0_SIZE_X;
    float mean = 0, variance = 0;
    EACH mean += VALUE;
    mean /= count;
    EACH variance += (VALUE - mean) * (VALUE - mean);
    variance /= count;
    EACH {
        const float value = (VALUE - mean) * rsqrt(variance + EPSILON) * INPUT1_LOAD(scale, f) + INPUT2_LOAD(bias, f);
        OUTPUT_STORE(output, GET_DATA_INDEX(OUTPUT, b, f, y, x), value);
    }
}
