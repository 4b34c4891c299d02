// op: reorder
// layouts: input0=bfyx output=byxf
// features: mean
// input_tail: any
// output_tail: untouched
// global_size: INPUT0_LENGTH

// Copies between any two layouts and types, an element to a work-item. An image of four channels is written in
// whole pixels, so it needs `output_tail: zero`.

#include "coordinates.h"
#include "storage.h"

KERNEL(reorder)(
    INPUT_MEMORY input, OUTPUT_MEMORY output
#if MEAN_TERM
    , const __global MEAN_TYPE* means
#endif
)
{
    const int n = get_global_id(0);
    const struct coordinates at = coordinates_of(n);
    const int source = INPUT0_INDEX_OF(at), target = OUTPUT_INDEX_OF(at);
#if OUTPUT_CHANNELS == 4
    if (target % 4 != 0)
        return;
    // The channels of a pixel are neighbours in logical order, up to the end of a filter.
    float channels[4];
    for (int c = 0; c < 4; ++c) {
        const struct coordinates next = coordinates_of(n + c);
        channels[c] = next.o == at.o && n + c < INPUT0_LENGTH ? READ(input, INPUT0_INDEX_OF(next)) : 0;
    }
    WRITE(output, target, vload4(0, channels));
#elif MEAN_TERM
    const float mean = MEAN_LOAD(means, GET_DATA_INDEX_SAFE(MEAN, at.b, at.f, at.y, at.x));
    const float value = MEAN_OP(convert_float(READ(input, source)), mean);
    WRITE(output, target, value);
#else
    WRITE(output, target, READ(input, source));
#endif
}
