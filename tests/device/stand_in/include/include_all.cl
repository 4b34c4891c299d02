// Stands in for clDNN's include files, which define many of the macros that pitchspec supplies too.
#include "fetch.cl"

#define __CAT(x, y) x##y
#define CAT(x, y) __CAT(x, y)
#define MAKE_VECTOR_TYPE(elem_type, size) CAT(elem_type, size)
#ifndef ACCUMULATOR_TYPE
#define ACCUMULATOR_TYPE float
#endif

inline int FUNC(is_outside)(int position, int size)
{
    return position < 0 || position >= size;
}
