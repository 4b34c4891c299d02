// op: unpack
// input_tail: any
// global_size: INPUT0_LENGTH

// Lists a tensor's elements in logical order.

#include "coordinates.h"
#include "storage.h"

KERNEL(unpack)(INPUT_MEMORY input, OUTPUT_MEMORY output)
{
    const int n = get_global_id(0);
    const struct coordinates at = coordinates_of(n);
    WRITE(output, n, READ(input, INPUT0_INDEX_OF(at)));
}
