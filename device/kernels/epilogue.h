// What follows the sum of a convolution: the bias, the post-ops and the store.

// Sums are floats whatever the storage, also where clDNN's convention would make this a half.
#undef ACTIVATION_TYPE
#define ACTIVATION_TYPE float

#if BIAS_TERM
#define BIASES_PARAMETER , const __global BIAS_TYPE* biases
// A bias per feature has size 1 on the other axes, so one index serves it and a bias per output alike.
#define BIAS_AT(part, b, f, y, x) BIAS_LOAD(biases, (part) * BIAS_LENGTH + GET_DATA_INDEX_SAFE(BIAS, b, f, y, x))
#else
#define BIASES_PARAMETER
#define BIAS_AT(part, b, f, y, x) 0.0f
#endif

static void finish(__global OUTPUT_TYPE* output, int index, float sum)
{
    if (SUM_BEFORE)
        sum += SUM_SCALE * OUTPUT_LOAD(output, index);
    sum = ACTIVATION(sum, NL_M, NL_N);
    if (SUM_AFTER)
        sum += SUM_SCALE * OUTPUT_LOAD(output, index);
    OUTPUT_STORE(output, index, sum);
}
