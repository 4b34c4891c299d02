// Macros that clDNN kernels take from their include files. Each gives way to a definition in the user's text.
#define PITCHSPEC_PASTE(a, b) a##b
#define PITCHSPEC_CAT(a, b) PITCHSPEC_PASTE(a, b)
#define CAT(a, b) PITCHSPEC_PASTE(a, b)
#define MAKE_VECTOR_TYPE(type, n) PITCHSPEC_PASTE(type, n)
#define ACCUMULATOR_TYPE float
#define FUNC(name) name##_function
#define FUNC_CALL(name) name##_function
#define KERNEL(name) __kernel void name

#define PITCHSPEC_STEP(T, index, pitch) (PITCHSPEC_WIDE(index) * PITCHSPEC_CAT(T, pitch))
#define GET_DATA_INDEX(T, b, f, y, x) \
    (PITCHSPEC_CAT(T, _OFFSET) + PITCHSPEC_STEP(T, b, _BATCH_PITCH) + PITCHSPEC_STEP(T, f, _FEATURE_PITCH) \
     + PITCHSPEC_STEP(T, y, _Y_PITCH) + PITCHSPEC_STEP(T, x, _X_PITCH))
#define GET_FILTER_INDEX(T, o, i, y, x) \
    (PITCHSPEC_CAT(T, _OFFSET) + PITCHSPEC_STEP(T, o, _OFM_PITCH) + PITCHSPEC_STEP(T, i, _IFM_PITCH) \
     + PITCHSPEC_STEP(T, y, _Y_PITCH) + PITCHSPEC_STEP(T, x, _X_PITCH))
#define GET_DATA_INDEX_SAFE(T, b, f, y, x) \
    GET_DATA_INDEX(T, (b) % PITCHSPEC_CAT(T, _BATCH_NUM), (f) % PITCHSPEC_CAT(T, _FEATURE_NUM), \
                   (y) % PITCHSPEC_CAT(T, _SIZE_Y), (x) % PITCHSPEC_CAT(T, _SIZE_X))
#define GET_FILTER_INDEX_SAFE(T, o, i, y, x) \
    GET_FILTER_INDEX(T, (o) % PITCHSPEC_CAT(T, _OFM_NUM), (i) % PITCHSPEC_CAT(T, _IFM_NUM), \
                     (y) % PITCHSPEC_CAT(T, _SIZE_Y), (x) % PITCHSPEC_CAT(T, _SIZE_X))
