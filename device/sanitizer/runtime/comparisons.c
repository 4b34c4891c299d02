// Notes how near the operands of each comparison come to each other.
#include "runtime.h"

EXPORT void pitchspec_compare(uint32_t number, double left, double right)
{
    gaps_t* const gaps = (gaps_t*)COMPARISONS + number;
    const double gap = left - right;
    if (RARELY(!gaps->sides))
        gaps->right = right;
    if (gap < 0) {
        if (!gaps->below || -gap < gaps->below)
            gaps->below = -gap;
        gaps->sides |= SIDE_BELOW;
    } else if (gap > 0) {
        if (!gaps->above || gap < gaps->above)
            gaps->above = gap;
        gaps->sides |= SIDE_ABOVE;
    } else if (left == right)
        gaps->sides |= SIDE_EQUAL;
}
