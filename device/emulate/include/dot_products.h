// cl_khr_integer_dot_product. The first component of a packed vector is the word's lowest byte.

#define PITCHSPEC_BYTES(T, word) as_##T##4(convert_uchar4((uint4)(word, word >> 8, word >> 16, word >> 24)))
#define PITCHSPEC_DOT(R, A, B, signs) \
    PITCHSPEC_BUILT_IN R dot(A##4 a, B##4 b) { \
        const int4 products = convert_int4(a) * convert_int4(b); \
        return products.x + products.y + products.z + products.w; \
    } \
    PITCHSPEC_BUILT_IN R dot_acc_sat(A##4 a, B##4 b, R sum) { return add_sat(dot(a, b), sum); } \
    PITCHSPEC_BUILT_IN R dot_4x8packed_##signs##_##R(uint a, uint b) { \
        return dot(PITCHSPEC_BYTES(A, a), PITCHSPEC_BYTES(B, b)); \
    } \
    PITCHSPEC_BUILT_IN R dot_acc_sat_4x8packed_##signs##_##R(uint a, uint b, R sum) { \
        return add_sat(dot_4x8packed_##signs##_##R(a, b), sum); \
    }

#ifndef __opencl_c_integer_dot_product_input_4x8bit_packed
PITCHSPEC_DOT(uint, uchar, uchar, uu)
PITCHSPEC_DOT(int, char, char, ss)
PITCHSPEC_DOT(int, uchar, char, us)
PITCHSPEC_DOT(int, char, uchar, su)
#endif
