// The built-in functions of scalars, most of them PoCL's. A kernel calls `pitchspec_NAME_T` for each component, where T
// is the type of the first operand as C++ mangles it. A result is undefined if any operand is.
#include "runtime.h"

typedef _Float16 half;
typedef float float4 __attribute__((ext_vector_type(4)));
typedef double double4 __attribute__((ext_vector_type(4)));

// Without AVX a double4 is passed in memory, and PoCL expects it there.
#pragma clang diagnostic ignored "-Wpsabi"

#define POCL __attribute__((overloadable))
#define ORIGIN(place, operand) undefined_argument(place, sizeof(operand))
#define DEFINE1(R, name, A, value) EXPORT R pitchspec_##name(A x) { set_result_origin(ORIGIN(0, x)); return value; }
#define DEFINE2(R, name, A, B, value) \
    EXPORT R pitchspec_##name(A x, B y) { set_result_origin(ORIGIN(0, x) ?: ORIGIN(1, y)); return value; }
#define DEFINE3(R, name, A, value) \
    EXPORT R pitchspec_##name(A x, A y, A z) { \
        set_result_origin(ORIGIN(0, x) ?: ORIGIN(1, y) ?: ORIGIN(2, z)); \
        return value; \
    }

#define UNARY(t, T, R, fn) POCL R _cl_##fn(T); DEFINE1(R, fn##_##t, T, _cl_##fn(x))
#define BINARY(t, T, R, fn) POCL R _cl_##fn(T, T); DEFINE2(R, fn##_##t, T, T, _cl_##fn(x, y))
#define TERNARY(t, T, R, fn) POCL R _cl_##fn(T, T, T); DEFINE3(R, fn##_##t, T, _cl_##fn(x, y, z))
#define REALS(form, fn) form(f, float, float, fn) form(d, double, double, fn)
#define TESTS(form, fn) form(f, float, int, fn) form(d, double, int, fn)

// Inexact arithmetic.

static uint64_t mixed(uint64_t word)
{
    word *= 0x9E3779B97F4A7C15;
    word = (word ^ word >> 29) * 0xBF58476D1CE4E5B9;
    return word ^ word >> 32;
}

static uint64_t bits_of(float x) { return (union { float real; uint32_t bits; }){x}.bits; }

// OpenCL prescribes results only where an operand or the result is a zero, an infinity or a NaN, and for a base of one.
static bool is_ordinary(float x) { return x != 0 && __builtin_isfinite(x); }

// A float within `ulps` of the exact result, which depends only on the seed, the function and the operands.
static float inexact(float usual, double exact, double ulps, const char* name, float x, float y)
{
    if (!__builtin_isnormal(usual) || !is_ordinary(x) || !is_ordinary(y))
        return usual;
    uint64_t choice = mixed(mixed(grid.seed) ^ bits_of(x) << 32 ^ bits_of(y));
    while (*name)
        choice = mixed(choice + *name++);
    int exponent;
    __builtin_frexp(exact, &exponent);
    // At a power of two, the ulp is the smaller of the gaps on either side.
    const double ulp = __builtin_ldexp(1, exponent - 24 - (__builtin_fabs(exact) == __builtin_ldexp(0.5, exponent)));
    const double error = ((int)(choice % 5) - 2) / 2.0 * ulps * ulp;
    float result = exact + error;
    if (__builtin_fabs(result - exact) > ulps * ulp)
        result = __builtin_nextafterf(result, exact < result ? -__builtin_inff() : __builtin_inff());
    return __builtin_isnormal(result) ? result : usual;
}

// The bounds are those of the table "ULP values for single precision built-in math functions".
#define ROUGH1(fn, ulps) POCL float _cl_##fn(float); UNARY(d, double, double, fn) \
    DEFINE1(float, fn##_f, float, \
        grid.inexact ? inexact(_cl_##fn(x), _cl_##fn((double)x), ulps, #fn, x, 1) : _cl_##fn(x))
#define ROUGH2(fn, ulps, Y, WIDE_Y, is_power) POCL float _cl_##fn(float, Y); POCL double _cl_##fn(double, WIDE_Y); \
    DEFINE2(double, fn##_d, double, WIDE_Y, _cl_##fn(x, y)) \
    DEFINE2(float, fn##_f, float, Y, grid.inexact && !(is_power && x == 1) \
        ? inexact(_cl_##fn(x, y), _cl_##fn((double)x, (WIDE_Y)y), ulps, #fn, x, y) : _cl_##fn(x, y))

ROUGH1(acos, 4) ROUGH1(acospi, 5) ROUGH1(asin, 4) ROUGH1(asinpi, 5) ROUGH1(atan, 5) ROUGH1(atanpi, 5)
ROUGH1(acosh, 4) ROUGH1(asinh, 4) ROUGH1(atanh, 5) ROUGH1(cbrt, 2) ROUGH1(cos, 4) ROUGH1(cosh, 4) ROUGH1(cospi, 4)
ROUGH1(erfc, 16) ROUGH1(erf, 16) ROUGH1(exp, 3) ROUGH1(exp2, 3) ROUGH1(exp10, 3) ROUGH1(expm1, 3)
ROUGH1(log, 3) ROUGH1(log2, 3) ROUGH1(log10, 3) ROUGH1(log1p, 2) ROUGH1(rsqrt, 2) ROUGH1(sqrt, 3)
ROUGH1(sin, 4) ROUGH1(sinh, 4) ROUGH1(sinpi, 4) ROUGH1(tan, 5) ROUGH1(tanh, 5) ROUGH1(tanpi, 6) ROUGH1(tgamma, 16)
ROUGH2(atan2, 6, float, double, false) ROUGH2(atan2pi, 6, float, double, false) ROUGH2(hypot, 4, float, double, false)
ROUGH2(pow, 16, float, double, true) ROUGH2(powr, 16, float, double, true)
ROUGH2(pown, 16, int, int, true) ROUGH2(rootn, 16, int, int, true)
// The reciprocal of a power of two is exact, so no device errs there.
INLINE bool has_fraction(float x) { return (union { float real; uint32_t bits; }){x}.bits << 9; }
DEFINE2(float, divide_f, float, float,
        grid.inexact && has_fraction(y) ? inexact(x / y, (double)x / y, 2.5, "divide", x, y) : x / y)

// Other functions of reals.

REALS(UNARY, ceil) REALS(UNARY, floor) REALS(UNARY, rint) REALS(UNARY, round) REALS(UNARY, trunc) REALS(UNARY, fabs)
REALS(UNARY, logb) REALS(UNARY, lgamma) REALS(UNARY, sign) REALS(UNARY, degrees) REALS(UNARY, radians)
REALS(BINARY, copysign) REALS(BINARY, fdim) REALS(BINARY, fmax) REALS(BINARY, fmin) REALS(BINARY, fmod)
REALS(BINARY, maxmag) REALS(BINARY, minmag) REALS(BINARY, nextafter) REALS(BINARY, remainder) REALS(BINARY, step)
REALS(BINARY, max) REALS(BINARY, min) REALS(TERNARY, clamp) REALS(TERNARY, mix) REALS(TERNARY, smoothstep)
TESTS(UNARY, ilogb) TESTS(UNARY, isfinite) TESTS(UNARY, isinf) TESTS(UNARY, isnan) TESTS(UNARY, isnormal)
TESTS(UNARY, signbit) TESTS(BINARY, isequal) TESTS(BINARY, isnotequal) TESTS(BINARY, isgreater) TESTS(BINARY, isless)
TESTS(BINARY, isgreaterequal) TESTS(BINARY, islessequal) TESTS(BINARY, islessgreater) TESTS(BINARY, isordered)
TESTS(BINARY, isunordered) UNARY(j, unsigned, float, nan) UNARY(m, unsigned long, double, nan)

#define FAST(form, fn) form(f, float, float, native_##fn) form(f, float, float, half_##fn)
FAST(UNARY, cos) FAST(UNARY, exp) FAST(UNARY, exp2) FAST(UNARY, exp10) FAST(UNARY, log) FAST(UNARY, log2)
FAST(UNARY, log10) FAST(UNARY, recip) FAST(UNARY, rsqrt) FAST(UNARY, sin) FAST(UNARY, sqrt) FAST(UNARY, tan)
FAST(BINARY, divide) FAST(BINARY, powr)

// What is stored through a pointer is the result of a second function. C cannot spell PoCL's names for these.
#define TWO_RESULTS(t, T, fn, length, OUT, out_code) \
    T pocl_##fn##_##t(T, OUT*) __asm__("_Z" #length "_cl_" #fn #t "PU9CLprivate" #out_code); \
    DEFINE1(T, fn##_##t, T, pocl_##fn##_##t(x, &(OUT){0})) \
    DEFINE1(OUT, fn##_stored_##t, T, ({ OUT stored; pocl_##fn##_##t(x, &stored); stored; }))
#define OF_REAL(t, T) \
    TWO_RESULTS(t, T, fract, 9, T, t) TWO_RESULTS(t, T, modf, 8, T, t) \
    TWO_RESULTS(t, T, frexp, 9, int, i) TWO_RESULTS(t, T, lgamma_r, 12, int, i) \
    T pocl_remquo_##t(T, T, int*) __asm__("_Z10_cl_remquo" #t #t "PU9CLprivatei"); \
    DEFINE2(T, remquo_##t, T, T, pocl_remquo_##t(x, y, &(int){0})) \
    DEFINE2(int, remquo_stored_##t, T, T, ({ int stored; pocl_remquo_##t(x, y, &stored); stored; })) \
    EXPORT T pitchspec_sincos_##t(T x) { return pitchspec_sin_##t(x); } \
    EXPORT T pitchspec_sincos_stored_##t(T x) { return pitchspec_cos_##t(x); } \
    POCL T _cl_ldexp(T, int); POCL T _cl_length(T##4); POCL T##4 _cl_normalize(T##4); \
    DEFINE2(T, ldexp_##t, T, int, _cl_ldexp(x, y)) \
    EXPORT T pitchspec_length_##t(T x, T y, T z, T w) { \
        set_result_origin(ORIGIN(0, x) ?: ORIGIN(1, y) ?: ORIGIN(2, z) ?: ORIGIN(3, w)); \
        return _cl_length((T##4){x, y, z, w}); \
    } \
    EXPORT T pitchspec_normalize_##t(T x, T y, T z, T w, int component) { \
        set_result_origin(ORIGIN(0, x) ?: ORIGIN(1, y) ?: ORIGIN(2, z) ?: ORIGIN(3, w)); \
        return _cl_normalize((T##4){x, y, z, w})[component]; \
    }
OF_REAL(f, float) OF_REAL(d, double)

// Functions of half compute in float, but for these.

typedef union { half real; uint16_t bits; } half_bits;

static half next_half(half x, half y)
{
    if (x == y || x != x || y != y)
        return x == y ? y : x + y;
    if (x == 0)
        return y > 0 ? 0x1p-24f16 : -0x1p-24f16;
    return (half_bits){.bits = (half_bits){x}.bits + ((y > x) == (x > 0) ? 1 : -1)}.real;
}

DEFINE2(half, nextafter_Dh, half, half, next_half(x, y))
DEFINE1(int, isnormal_Dh, half, __builtin_isnormal(x))
DEFINE1(half, nan_t, uint16_t, (half_bits){.bits = x | 0x7E00}.real)
DEFINE1(half, fract_Dh, half, ({ const half part = pocl_fract_f(x, &(float){0}); part == 1 ? 0x1.ffcp-1f16 : part; }))

// Functions of integers.

#define OF_INTEGER(t, T, U) \
    UNARY(t, T, U, abs) UNARY(t, T, T, clz) UNARY(t, T, T, popcount) BINARY(t, T, U, abs_diff) \
    BINARY(t, T, T, add_sat) BINARY(t, T, T, sub_sat) BINARY(t, T, T, hadd) BINARY(t, T, T, rhadd) \
    BINARY(t, T, T, max) BINARY(t, T, T, min) BINARY(t, T, T, mul_hi) BINARY(t, T, T, rotate) \
    TERNARY(t, T, T, clamp) TERNARY(t, T, T, mad_hi) TERNARY(t, T, T, mad_sat) \
    DEFINE1(T, ctz_##t, T, x ? __builtin_ctzl(x) : 8 * (int)sizeof x)
// A quotient or a remainder is undefined if the divisor is zero, or the quotient does not fit.
#define DIVISION(name, T, operator, overflows) EXPORT T pitchspec_##name(T x, T y, uint32_t site) { \
        const uint32_t cause = !y ? CAUSE_DIVISION_BY_ZERO : overflows ? CAUSE_SIGNED_OVERFLOW : 0; \
        set_result_origin(ORIGIN(0, x) ?: ORIGIN(1, y) ?: cause ? new_origin(cause, site) : 0); \
        return cause ? 0 : x operator y; \
    }
#define INTEGERS(t, T, u, bits) OF_INTEGER(t, T, unsigned T) OF_INTEGER(u, unsigned T, unsigned T) \
    DIVISION(sdiv_i##bits, T, /, x == INT##bits##_MIN && y == -1) DIVISION(udiv_i##bits, unsigned T, /, false) \
    DIVISION(srem_i##bits, T, %, x == INT##bits##_MIN && y == -1) DIVISION(urem_i##bits, unsigned T, %, false)
INTEGERS(c, char, h, 8) INTEGERS(s, short, t, 16) INTEGERS(i, int, j, 32) INTEGERS(l, long, m, 64)

// A GPU may drop the upper bits of an operand.
#define MUL24(t, T, least) EXPORT T pitchspec_mul24_##t(uint32_t x, uint32_t y, uint32_t site) { \
        const bool fit = !((x - (least)) >> 24) && !((y - (least)) >> 24); \
        set_result_origin(ORIGIN(0, x) ?: ORIGIN(1, y) ?: fit ? 0 : new_origin(CAUSE_BEYOND_24_BITS, site)); \
        return x * y; \
    }
MUL24(i, int, -(1 << 23)) MUL24(j, unsigned, 0)

// Conversions. `rounding` is the letter that ends _rte, _rtz, _rtp or _rtn.

// Out of range it saturates, and the result is undefined if there is a `site` to blame.
EXPORT uint64_t pitchspec_to_integer(double x, uint32_t bits, uint32_t is_signed, uint32_t rounding, uint32_t site)
{
    const double directed = rounding == 'p' ? __builtin_ceil(x) : __builtin_floor(x);
    const double whole = rounding == 'z' ? __builtin_trunc(x) : rounding == 'e' ? __builtin_rint(x) : directed;
    const uint64_t most = ~0ul >> (64 - bits + is_signed);
    const double beyond = 2.0 * (most / 2 + 1);
    const bool fits = whole < beyond && whole >= (is_signed ? -beyond : 0);
    set_result_origin(ORIGIN(0, x) ?: fits || !site ? 0 : new_origin(CAUSE_CONVERSION_OVERFLOW, site));
    if (!fits)
        return x > 0 ? most : x < 0 && is_signed ? ~most : 0;
    return is_signed ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

// The nearest real of the precision and range given, in a direction. A long double holds every operand exactly.
static double rounded(long double x, int digits, int least_exponent, double greatest, uint32_t rounding)
{
    int exponent;
    if (!__builtin_isfinite(x))
        return x;
    __builtin_frexpl(x, &exponent);
    const int shift = digits - (exponent < least_exponent ? least_exponent : exponent);
    const bool outwards = rounding == (x < 0 ? 'n' : 'p');
    const long double scaled = __builtin_ldexpl(__builtin_fabsl(x), shift);
    const long double directed = outwards ? __builtin_ceill(scaled) : __builtin_floorl(scaled);
    const long double whole = rounding == 'e' ? __builtin_rintl(scaled) : directed;
    const double size = __builtin_ldexpl(whole, -shift);
    return __builtin_copysign(size <= greatest ? size : outwards || rounding == 'e' ? __builtin_inf() : greatest, x);
}

#define ROUNDED(t, T, R, LIMITS) DEFINE2(R, to_##R##_##t, T, uint32_t, \
    rounded(x, __##LIMITS##_MANT_DIG__, __##LIMITS##_MIN_EXP__, __##LIMITS##_MAX__, y))
#define TO_REALS(t, T) ROUNDED(t, T, half, FLT16) ROUNDED(t, T, float, FLT) ROUNDED(t, T, double, DBL)
TO_REALS(d, double) TO_REALS(l, int64_t) TO_REALS(m, uint64_t)

// What the compiler calls where the processor has no instruction.

EXPORT half __truncdfhf2(double x)
{
    const double nearest = __builtin_fabs(rounded(x, __FLT16_MANT_DIG__, __FLT16_MIN_EXP__, __FLT16_MAX__, 'e'));
    const uint16_t normal = (bits_of(nearest) >> 13) - (112 << 10), sign = __builtin_signbit(x) ? 0x8000 : 0;
    const uint16_t finite = nearest < 0x1p-14 ? (uint16_t)(nearest * 0x1p24) : normal;
    const uint16_t size = x != x ? 0x7E00 : __builtin_isinf(nearest) ? 0x7C00 : finite;
    return (half_bits){.bits = sign | size}.real;
}

EXPORT half __truncsfhf2(float x) { return __truncdfhf2(x); }

EXPORT float __extendhfsf2(half x)
{
    const uint16_t bits = (half_bits){x}.bits, exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float finite = exponent ? __builtin_ldexpf(1024 + fraction, exponent - 25) : fraction * 0x1p-24f;
    const float size = exponent < 31 ? finite : fraction ? __builtin_nanf("") : __builtin_inff();
    return __builtin_copysignf(size, bits >> 15 ? -1 : 1);
}
