// op: winograd_weights
// global_size: OUTPUT_SIZE_X * 3, OUTPUT_IFM_NUM, OUTPUT_OFM_NUM

// Transforms 3x3 filters along one axis, for F(2, 3) or F(6, 3). The output's x is the Winograd index.

#include "storage.h"

// A filter is a polynomial, evaluated at each point and scaled. The last point, infinity, takes the last tap.
__constant float POINTS[7] = {0, 1, -1, 2, -2, 0.5f, -0.5f};
__constant float SCALES_2[3] = {1, 0.5f, 0.5f};
__constant float SCALES_6[7] = {1, -2.0f / 9, -2.0f / 9, 1.0f / 90, 1.0f / 90, 32.0f / 45, 32.0f / 45};

#ifdef OUTPUT_LAYOUT_WINOGRAD_2X3_S1_WEIGHTS
#define TAP(n) convert_float(READ(input, INPUT0_GET_INDEX(o, i, kept, n)))
#else
#define TAP(n) convert_float(READ(input, INPUT0_GET_INDEX(o, i, n, kept)))
#endif

KERNEL(winograd_weights)(INPUT_MEMORY input, OUTPUT_MEMORY output)
{
    const int k = get_global_id(0) / 3, kept = get_global_id(0) % 3, i = get_global_id(1), o = get_global_id(2);
    float value = TAP(2);
    if (k < OUTPUT_SIZE_X - 1) {
        const float point = POINTS[k], scale = OUTPUT_SIZE_X == 4 ? SCALES_2[k] : SCALES_6[k];
        value = scale * TAP(0) + scale * point * TAP(1) + scale * point * point * value;
    }
    WRITE(output, OUTPUT_GET_INDEX(o, i, kept, k), value);
}
