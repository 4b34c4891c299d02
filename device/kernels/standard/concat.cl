// op: concat
// global_size: OUTPUT_LENGTH

#include "places.h"

// Two parts. Elements move as bits, so this serves every type.
KERNEL(concat)(
    const __global INPUT0_BITS_TYPE* first,
    const __global INPUT1_BITS_TYPE* second,
    __global OUTPUT_BITS_TYPE* whole)
{
    int sizes[4] = SIZES_OF(OUTPUT), first_sizes[4] = SIZES_OF(INPUT0), at[4];
    unravel(get_global_id(0), sizes, at);
    const int to = AT(OUTPUT, at), in_first = at[AXIS] < first_sizes[AXIS];
    at[AXIS] -= in_first ? 0 : first_sizes[AXIS];
    whole[to] = in_first ? first[AT(INPUT0, at)] : second[AT(INPUT1, at)];
}
