// The coordinates of the input's n-th element in logical order. An axis that the input lacks is 0.

struct coordinates { int g, b, r, f, o, i, ly, lx, p, q, s, t, v, u, w, z, y, x; };

#define TAKE(axis, size) at.axis = n % (size); n /= (size);

static struct coordinates coordinates_of(int n)
{
    struct coordinates at = {0};
    TAKE(x, INPUT0_SIZE_X)
    TAKE(y, INPUT0_SIZE_Y)
#ifdef INPUT0_SIZE_Z
    TAKE(z, INPUT0_SIZE_Z)
#endif
#ifdef INPUT0_SIZE_W
    TAKE(w, INPUT0_SIZE_W)
#endif
#ifdef INPUT0_SIZE_U
    TAKE(u, INPUT0_SIZE_U)
#endif
#ifdef INPUT0_SIZE_V
    TAKE(v, INPUT0_SIZE_V)
#endif
#ifdef INPUT0_SIZE_T
    TAKE(t, INPUT0_SIZE_T)
#endif
#ifdef INPUT0_SIZE_S
    TAKE(s, INPUT0_SIZE_S)
#endif
#ifdef INPUT0_SIZE_Q
    TAKE(q, INPUT0_SIZE_Q)
#endif
#ifdef INPUT0_SIZE_P
    TAKE(p, INPUT0_SIZE_P)
#endif
#ifdef INPUT0_SIZE_LX
    TAKE(lx, INPUT0_SIZE_LX)
    TAKE(ly, INPUT0_SIZE_LY)
#endif
#ifdef INPUT0_OFM_NUM
    TAKE(i, INPUT0_IFM_NUM)
    TAKE(o, INPUT0_OFM_NUM)
    at.g = n;
#else
    TAKE(f, INPUT0_FEATURE_NUM)
    TAKE(r, INPUT0_ROI_NUM)
    at.b = n;
#endif
    return at;
}
