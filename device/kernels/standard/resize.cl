// op: resize
// global_size: OUTPUT_LENGTH
// op_parameters: coordinate_transformation_mode=half_pixel|asymmetric|align_corners

#include "places.h"

// Division may be off by 2.5 ulp, which would move a position across a tie. One correction makes such quotients exact.
static float quotient(float a, float b)
{
    const float q = a / b;
    return q + fma(-q, b, a) / b;
}

// Where output n lies in the input.
static float position(int n, float scale, int from, int to)
{
    if (COORDINATE_TRANSFORMATION_MODE_ALIGN_CORNERS)
        return to > 1 ? quotient(n * (from - 1.0f), to - 1) : 0;
    return COORDINATE_TRANSFORMATION_MODE_ASYMMETRIC ? quotient(n, scale) : quotient(n + 0.5f, scale) - 0.5f;
}

static float weight(float distance)
{
    const float d = fabs(distance), a = CUBIC_COEFF_A;
    if (MODE_LINEAR)
        return 1 - d;
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * a;
}

// A place outside the input copies the edge.
#define SAMPLE(y, x) \
    INPUT0_LOAD(input, GET_DATA_INDEX(INPUT0, at[0], at[1], clamp(y, 0, INPUT0_SIZE_Y - 1), clamp(x, 0, INPUT0_SIZE_X - 1)))

KERNEL(resize)(const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output)
{
    int sizes[4] = SIZES_OF(OUTPUT), at[4];
    unravel(get_global_id(0), sizes, at);
    const float y = position(at[2], SCALES_Y, INPUT0_SIZE_Y, OUTPUT_SIZE_Y);
    const float x = position(at[3], SCALES_X, INPUT0_SIZE_X, OUTPUT_SIZE_X);
    const int reach = MODE_CUBIC ? 2 : 1, top = floor(y), left = floor(x);
    float value = 0;
    if (MODE_NEAREST)
        value = SAMPLE((int)ceil(y - 0.5f), (int)ceil(x - 0.5f));
    else
        for (int row = top + 1 - reach; row <= top + reach; ++row)
            for (int column = left + 1 - reach; column <= left + reach; ++column)
                // An axis that keeps its scale is copied, so a NaN next door must not meet a weight of 0.
                if ((SCALES_Y != 1 || row == at[2]) && (SCALES_X != 1 || column == at[3]))
                    value += weight(row - y) * weight(column - x) * SAMPLE(row, column);
    OUTPUT_STORE(output, AT(OUTPUT, at), value);
}
