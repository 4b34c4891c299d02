// Half arithmetic for a runtime without cl_khr_fp16. Clang computes in half once it believes in the extension, and
// rounds after each operation. Only the types and the built-in functions are missing. Those compute in float.
// Each macro below defines one function at one width n, which is empty for a scalar; half.py picks those needed.

#pragma OPENCL EXTENSION cl_khr_fp16 : begin
#pragma OPENCL EXTENSION cl_khr_fp16 : end
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#ifndef HALF_MAX
typedef half half2 __attribute__((ext_vector_type(2)));
typedef half half3 __attribute__((ext_vector_type(3)));
typedef half half4 __attribute__((ext_vector_type(4)));
typedef half half8 __attribute__((ext_vector_type(8)));
typedef half half16 __attribute__((ext_vector_type(16)));
#define as_half(x) __builtin_astype((x), half)
#define as_half2(x) __builtin_astype((x), half2)
#define as_half3(x) __builtin_astype((x), half3)
#define as_half4(x) __builtin_astype((x), half4)
#define as_half8(x) __builtin_astype((x), half8)
#define as_half16(x) __builtin_astype((x), half16)
#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_MAX_10_EXP 4
#define HALF_MAX_EXP 16
#define HALF_MIN_10_EXP (-4)
#define HALF_MIN_EXP (-13)
#define HALF_RADIX 2
#define HALF_MAX 0x1.ffcp15h
#define HALF_MIN 0x1.0p-14h
#define HALF_EPSILON 0x1.0p-10h
#define M_E_H ((half)M_E_F)
#define M_LOG2E_H ((half)M_LOG2E_F)
#define M_LOG10E_H ((half)M_LOG10E_F)
#define M_LN2_H ((half)M_LN2_F)
#define M_LN10_H ((half)M_LN10_F)
#define M_PI_H ((half)M_PI_F)
#define M_PI_2_H ((half)M_PI_2_F)
#define M_PI_4_H ((half)M_PI_4_F)
#define M_1_PI_H ((half)M_1_PI_F)
#define M_2_PI_H ((half)M_2_PI_F)
#define M_2_SQRTPI_H ((half)M_2_SQRTPI_F)
#define M_SQRT2_H ((half)M_SQRT2_F)
#define M_SQRT1_2_H ((half)M_SQRT1_2_F)
#endif

#define PITCHSPEC_CAST(T, x) ((T)(x))
#define PITCHSPEC_CAST2(T, x) __builtin_convertvector(x, T##2)
#define PITCHSPEC_CAST3(T, x) __builtin_convertvector(x, T##3)
#define PITCHSPEC_CAST4(T, x) __builtin_convertvector(x, T##4)
#define PITCHSPEC_CAST8(T, x) __builtin_convertvector(x, T##8)
#define PITCHSPEC_CAST16(T, x) __builtin_convertvector(x, T##16)
#define PITCHSPEC_F(n, x) PITCHSPEC_CAST##n(float, x)
#define PITCHSPEC_H(n, x) PITCHSPEC_CAST##n(half, x)

#define PITCHSPEC_UNARY(n, f) PITCHSPEC_BUILT_IN half##n f(half##n x) { return PITCHSPEC_H(n, f(PITCHSPEC_F(n, x))); }
// A runtime may lack the float form, and then the function would call itself.
#define PITCHSPEC_FOLD(n, f) _Static_assert(sizeof(f(0.0f)) == sizeof(float), #f); PITCHSPEC_UNARY(n, f)
#define PITCHSPEC_BINARY(n, f) PITCHSPEC_BUILT_IN half##n f(half##n x, half##n y) { \
    return PITCHSPEC_H(n, f(PITCHSPEC_F(n, x), PITCHSPEC_F(n, y))); }
#define PITCHSPEC_TERNARY(n, f) PITCHSPEC_BUILT_IN half##n f(half##n x, half##n y, half##n z) { \
    return PITCHSPEC_H(n, f(PITCHSPEC_F(n, x), PITCHSPEC_F(n, y), PITCHSPEC_F(n, z))); }
// With a scalar for some of the operands: X, Y and Z are types.
#define PITCHSPEC_MIXED2(n, f, X, Y, W) PITCHSPEC_BUILT_IN half##n f(X x, Y y) { return f((half##n)(x), (W##n)(y)); }
#define PITCHSPEC_MIXED3(n, f, X, Y, Z) PITCHSPEC_BUILT_IN half##n f(X x, Y y, Z z) { \
    return f((half##n)(x), (half##n)(y), (half##n)(z)); }
#define PITCHSPEC_WITH_INT(n, f) PITCHSPEC_BUILT_IN half##n f(half##n x, int##n k) { \
    return PITCHSPEC_H(n, f(PITCHSPEC_F(n, x), k)); }
#define PITCHSPEC_TO(n, f, T) PITCHSPEC_BUILT_IN T##n f(half##n x) { return PITCHSPEC_CAST##n(T, f(PITCHSPEC_F(n, x))); }
#define PITCHSPEC_COMPARE(n, f, T) PITCHSPEC_BUILT_IN T##n f(half##n x, half##n y) { \
    return PITCHSPEC_CAST##n(T, f(PITCHSPEC_F(n, x), PITCHSPEC_F(n, y))); }
#define PITCHSPEC_NORMAL(n, f, T) PITCHSPEC_BUILT_IN T##n f(half##n x) { \
    return PITCHSPEC_CAST##n(T, isfinite(PITCHSPEC_F(n, x)) && fabs(PITCHSPEC_F(n, x)) >= 0x1p-14f); }
#define PITCHSPEC_NAN(n, f) PITCHSPEC_BUILT_IN half##n f(ushort##n code) { \
    return as_half##n((ushort##n)(code | (ushort)0x7E00)); }

// The product is exact in a float. The sum is rounded to odd, so that rounding it again gives the nearest half.
#define PITCHSPEC_FUSED(n, f) PITCHSPEC_BUILT_IN half##n f(half##n x, half##n y, half##n z) { \
    const float##n a = PITCHSPEC_F(n, x) * PITCHSPEC_F(n, y), b = PITCHSPEC_F(n, z), sum = a + b, part = sum - a; \
    const float##n lost = (a - (sum - part)) + (b - part); \
    const int##n bits = as_int##n(sum), odd = (bits + ((as_int##n(lost) ^ bits) >> 31)) | 1; \
    return PITCHSPEC_H(n, as_float##n(select(bits, odd, fabs(lost) > 0.0f))); }
#define PITCHSPEC_NEXT(n, f) PITCHSPEC_BUILT_IN half##n f(half##n x, half##n y) { \
    const float##n from = PITCHSPEC_F(n, x), to = PITCHSPEC_F(n, y); \
    const int##n step = select((int##n)(-1), (int##n)(1), (to > from) == (from > 0.0f)); \
    float##n next = PITCHSPEC_F(n, as_half##n(convert_short##n(convert_int##n(as_short##n(x)) + step))); \
    next = select(next, copysign((float##n)(0x1p-24f), to), from == 0.0f); \
    return PITCHSPEC_H(n, select(select(next, to, from == to), from + to, isunordered(from, to))); }

// Functions with a second result.
#define PITCHSPEC_WITH_HALF_OUT(n, f, space) PITCHSPEC_BUILT_IN half##n f(half##n x, space half##n* out) { \
    float##n second; \
    const float##n first = f(PITCHSPEC_F(n, x), &second); \
    *out = PITCHSPEC_H(n, second); \
    return PITCHSPEC_H(n, first); }
#define PITCHSPEC_FRACTION(n, f, space) PITCHSPEC_BUILT_IN half##n f(half##n x, space half##n* out) { \
    float##n whole; \
    const float##n part = f(PITCHSPEC_F(n, x), &whole); \
    *out = PITCHSPEC_H(n, whole); \
    return PITCHSPEC_H(n, select(part, (float##n)(0x1.ffcp-1f), part > 0x1.ffcp-1f)); }
#define PITCHSPEC_WITH_INT_OUT(n, f, space) PITCHSPEC_BUILT_IN half##n f(half##n x, space int##n* out) { \
    int##n second; \
    const float##n first = f(PITCHSPEC_F(n, x), &second); \
    *out = second; \
    return PITCHSPEC_H(n, first); }
#define PITCHSPEC_QUOTIENT(n, f, space) PITCHSPEC_BUILT_IN half##n f(half##n x, half##n y, space int##n* out) { \
    int##n second; \
    const float##n first = f(PITCHSPEC_F(n, x), PITCHSPEC_F(n, y), &second); \
    *out = second; \
    return PITCHSPEC_H(n, first); }

#define PITCHSPEC_LENGTH(n, f) PITCHSPEC_BUILT_IN half f(half##n x) { return f(PITCHSPEC_F(n, x)); }
#define PITCHSPEC_DISTANCE(n, f) PITCHSPEC_BUILT_IN half f(half##n x, half##n y) { \
    return f(PITCHSPEC_F(n, x), PITCHSPEC_F(n, y)); }

// Functions that only move bits.
#define PITCHSPEC_SELECT(n, f, T) PITCHSPEC_BUILT_IN half##n f(half##n x, half##n y, T##n choice) { \
    return as_half##n(f(as_short##n(x), as_short##n(y), as_short##n(choice))); }
#define PITCHSPEC_SHUFFLE_ONE(n, f, m) PITCHSPEC_BUILT_IN half##n f(half##m x, ushort##n mask) { \
    return as_half##n(f(as_short##m(x), mask)); }
#define PITCHSPEC_SHUFFLE_TWO(n, f, m) PITCHSPEC_BUILT_IN half##n f(half##m x, half##m y, ushort##n mask) { \
    return as_half##n(f(as_short##m(x), as_short##m(y), mask)); }
#define PITCHSPEC_LOAD(n, f, space) PITCHSPEC_BUILT_IN half##n f##n(size_t offset, const space half* from) { \
    return as_half##n(f##n(offset, (const space ushort*)from)); }
#define PITCHSPEC_STORE(n, f, space) PITCHSPEC_BUILT_IN void f##n(half##n x, size_t offset, space half* to) { \
    f##n(as_ushort##n(x), offset, (space ushort*)to); }
#define PITCHSPEC_COPY(n, f, there, here) \
    PITCHSPEC_BUILT_IN event_t f(there half##n* to, const here half##n* from, size_t count, event_t event) { \
        return f((there ushort##n*)to, (const here ushort##n*)from, count, event); }
#define PITCHSPEC_STRIDED_COPY(n, f, there, here) \
    PITCHSPEC_BUILT_IN event_t f(there half##n* to, const here half##n* from, size_t count, size_t stride, event_t event) { \
        return f((there ushort##n*)to, (const here ushort##n*)from, count, stride, event); }
#define PITCHSPEC_PREFETCH(n, f) PITCHSPEC_BUILT_IN void f(const __global half##n* from, size_t count) {}

#define PITCHSPEC_NEAREST(n, f, T) PITCHSPEC_BUILT_IN half##n f(T##n x) { return PITCHSPEC_H(n, x); }
// The nearest half, or its neighbour if that lies on the wrong side. W holds every T that is within a half's range.
#define PITCHSPEC_DIRECTED(n, f, T, W, direction) PITCHSPEC_BUILT_IN half##n f(T##n x) { \
    const W##n exact = PITCHSPEC_CAST##n(W, x); \
    const half##n nearest = PITCHSPEC_H(n, exact); \
    const W##n excess = fabs(PITCHSPEC_CAST##n(W, nearest)) - fabs(exact), outwards = exact * (W)(direction); \
    const int##n up = convert_int##n(outwards > (W)0 && excess < (W)0) & 1; \
    const int##n down = convert_int##n(outwards <= (W)0 && excess > (W)0) & 1; \
    return as_half##n(convert_short##n(convert_int##n(as_short##n(nearest)) + up - down)); }

#undef read_imageh
#undef write_imageh
#define read_imageh(...) __builtin_convertvector(read_imagef(__VA_ARGS__), half4)
#define write_imageh(image, place, ...) write_imagef(image, place, __builtin_convertvector((half4)(__VA_ARGS__), float4))
