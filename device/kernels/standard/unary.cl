// op: gelu
// global_size: OUTPUT_LENGTH

#include "places.h"

static float apply(float v)
{
#if OP_ABS
    return fabs(v);
#elif OP_NEG
    return -v;
#elif OP_EXP
    return exp(v);
#elif OP_LOG
    return log(v);
#elif OP_SQRT
    return sqrt(v);
#elif OP_ERF
    return erf(v);
#elif OP_TANH
    return tanh(v);
#elif OP_SIGMOID
    return 1 / (1 + exp(-v));
#elif OP_RELU
    return v < 0 ? 0 : v;
#elif OP_LEAKY_RELU
    return v < 0 ? ALPHA * v : v;
#elif OP_ELU
    return v < 0 ? ALPHA * expm1(v) : v;
#elif OP_GELU
    const float bend = APPROXIMATE_TANH ? tanh(0.7978845608f * (v + 0.044715f * v * v * v)) : erf(v * M_SQRT1_2_F);
    return 0.5f * v * (1 + bend);
#elif OP_HARD_SWISH
    return v * clamp(v / 6 + 0.5f, 0.0f, 1.0f);
#elif OP_SOFTPLUS
    return fmax(v, 0) + log1p(exp(-fabs(v)));
#elif OP_CLIP
    return isnan(v) ? v : fmin(fmax(v, MIN), MAX);
#elif OP_CAST
    return OUTPUT_IS_FP ? v : trunc(v);
#endif
}

KERNEL(unary)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(OUTPUT), at[4];
    unravel(get_global_id(0), sizes, at);
    const float value = apply(INPUT0_LOAD(input, AT(INPUT0, at)));
    OUTPUT_STORE(output, AT(OUTPUT, at), value);
}
