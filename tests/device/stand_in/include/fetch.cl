#define GET_DATA_INDEX(prefix, b, f, y, x) \
    CAT(prefix, _OFFSET) + (x)*CAT(prefix, _X_PITCH) + (y)*CAT(prefix, _Y_PITCH) + \
    (f)*CAT(prefix, _FEATURE_PITCH) + (b)*CAT(prefix, _BATCH_PITCH)

#define GET_FILTER_INDEX(prefix, o, i, y, x) \
    CAT(prefix, _OFFSET) + (x)*CAT(prefix, _X_PITCH) + (y)*CAT(prefix, _Y_PITCH) + \
    (i)*CAT(prefix, _IFM_PITCH) + (o)*CAT(prefix, _OFM_PITCH)
