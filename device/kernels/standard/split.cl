// op: split
// global_size: INPUT0_LENGTH

#include "places.h"

// Two parts. Elements move as bits, so this serves every type.
KERNEL(split)(
    const __global INPUT0_BITS_TYPE* whole,
    __global OUTPUT_BITS_TYPE* first,
    __global OUTPUT1_BITS_TYPE* second)
{
    int sizes[4] = SIZES_OF(INPUT0), first_sizes[4] = SIZES_OF(OUTPUT), at[4];
    unravel(get_global_id(0), sizes, at);
    const INPUT0_BITS_TYPE value = whole[AT(INPUT0, at)];
    if (at[AXIS] < first_sizes[AXIS]) {
        first[AT(OUTPUT, at)] = value;
    } else {
        at[AXIS] -= first_sizes[AXIS];
        second[AT(OUTPUT1, at)] = value;
    }
}
