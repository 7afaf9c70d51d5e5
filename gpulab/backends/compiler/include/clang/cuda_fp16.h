// Half precision. Sums, products and quotients are worked in float, which rounds them correctly.
#pragma once

#include "builtin/halves.h"

namespace gpulab {
GPULAB_INLINE int clamped(int x, int low, int high) { return min(max(x, low), high); }
}  // namespace gpulab

#define GPULAB_HALF_FROM(T) \
    GPULAB_INLINE __half(T x) : bits(gpulab::narrow_rn(x)) {}
#define GPULAB_HALF_TO(T, from_float)                               \
    GPULAB_INLINE explicit(gpulab::is_lenient) operator T() const { \
        return from_float(gpulab::widen(bits));                     \
    }
#define GPULAB_HALF_TO_SMALL(T, low, high)                                      \
    GPULAB_INLINE explicit(gpulab::is_lenient) operator T() const {             \
        return gpulab::clamped(__float2int_rz(gpulab::widen(bits)), low, high); \
    }

struct alignas(2) __half_raw { unsigned short x; };
struct alignas(4) __half2_raw { unsigned short x, y; };

struct alignas(2) __half {
    unsigned short bits;
    __half() = default;
    // clang-format off
    GPULAB_HALF_FROM(float) GPULAB_HALF_FROM(double) GPULAB_HALF_FROM(int)
    GPULAB_HALF_FROM(unsigned) GPULAB_HALF_FROM(long) GPULAB_HALF_FROM(unsigned long)
    GPULAB_HALF_FROM(long long) GPULAB_HALF_FROM(unsigned long long)
    // clang-format on

    // As on a GPU, a half converts to each of these directly, so `sum += h` is ambiguous, and an
    // integer that is too small for it saturates.
    GPULAB_INLINE operator float() const { return gpulab::widen(bits); }
    GPULAB_HALF_TO(bool, bool)
    // clang-format off
    GPULAB_HALF_TO(int, __float2int_rz) GPULAB_HALF_TO(unsigned, __float2uint_rz)
    GPULAB_HALF_TO(long, __float2ll_rz) GPULAB_HALF_TO(unsigned long, __float2ull_rz)
    GPULAB_HALF_TO(long long, __float2ll_rz) GPULAB_HALF_TO(unsigned long long, __float2ull_rz)
    GPULAB_HALF_TO_SMALL(short, -32768, 32767) GPULAB_HALF_TO_SMALL(unsigned short, 0, 65535)
    GPULAB_HALF_TO_SMALL(char, -128, 127) GPULAB_HALF_TO_SMALL(signed char, -128, 127)
    GPULAB_HALF_TO_SMALL(unsigned char, 0, 255)
    // clang-format on

    // As on a GPU, a volatile half is read and written only by way of its raw bits.
    GPULAB_INLINE constexpr __half(const __half_raw& raw) : bits(raw.x) {}
    GPULAB_INLINE operator __half_raw() const volatile { return {bits}; }
    GPULAB_INLINE volatile __half& operator=(const __half_raw& raw) volatile {
        bits = raw.x;
        return *this;
    }
};
struct alignas(4) __half2 {
    __half x, y;
    __half2() = default;
    GPULAB_INLINE constexpr __half2(__half x, __half y) : x(x), y(y) {}
    GPULAB_INLINE __half2(const __half2_raw& raw) : x(__half_raw{raw.x}), y(__half_raw{raw.y}) {}
    GPULAB_INLINE operator __half2_raw() const { return {x.bits, y.bits}; }
};
typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

template <> constexpr bool gpulab::takes_cache_hints<half> = true;
template <> constexpr bool gpulab::takes_cache_hints<half2> = true;

GPULAB_SAME_BITS(half, __ushort_as_half, unsigned short)
GPULAB_SAME_BITS(half, __short_as_half, short)
GPULAB_SAME_BITS(unsigned short, __half_as_ushort, half)
GPULAB_SAME_BITS(short, __half_as_short, half)

#define GPULAB_TO_HALF(name, T, mode)                      \
    GPULAB_INLINE half __##name##2half_##mode(T x) {       \
        return __ushort_as_half(gpulab::narrow_##mode(x)); \
    }
#define GPULAB_HALF_CONVERSIONS(mode)                                                     \
    GPULAB_TO_HALF(float, float, mode)                                                    \
    GPULAB_TO_HALF(short, short, mode)                                                    \
    GPULAB_TO_HALF(ushort, unsigned short, mode)                                          \
    GPULAB_TO_HALF(int, int, mode)                                                        \
    GPULAB_TO_HALF(uint, unsigned, mode)                                                  \
    GPULAB_TO_HALF(ll, gpulab::i64, mode)                                                 \
    GPULAB_TO_HALF(ull, gpulab::u64, mode)                                                \
    GPULAB_INLINE int __half2int_##mode(half x) { return __float2int_##mode(x); }         \
    GPULAB_INLINE unsigned __half2uint_##mode(half x) { return __float2uint_##mode(x); }  \
    GPULAB_INLINE gpulab::i64 __half2ll_##mode(half x) { return __float2ll_##mode(x); }   \
    GPULAB_INLINE gpulab::u64 __half2ull_##mode(half x) { return __float2ull_##mode(x); } \
    GPULAB_INLINE short __half2short_##mode(half x) {                                     \
        return gpulab::clamped(__half2int_##mode(x), -32768, 32767);                      \
    }                                                                                     \
    GPULAB_INLINE unsigned short __half2ushort_##mode(half x) {                           \
        return gpulab::clamped(__half2int_##mode(x), 0, 65535);                           \
    }
GPULAB_HALF_CONVERSIONS(rn)
GPULAB_HALF_CONVERSIONS(rz)
GPULAB_HALF_CONVERSIONS(ru)
GPULAB_HALF_CONVERSIONS(rd)

GPULAB_INLINE signed char __half2char_rz(half x) { return (signed char)x; }
GPULAB_INLINE unsigned char __half2uchar_rz(half x) { return (unsigned char)x; }
GPULAB_INLINE half __float2half(float x) { return x; }
GPULAB_INLINE half __double2half(double x) { return x; }
GPULAB_INLINE float __half2float(half x) { return x; }
GPULAB_INLINE half2 make_half2(half x, half y) { return {x, y}; }
GPULAB_INLINE half2 __halves2half2(half x, half y) { return {x, y}; }
GPULAB_INLINE half2 __half2half2(half x) { return {x, x}; }
GPULAB_INLINE half2 __float2half2_rn(float x) { return {x, x}; }
GPULAB_INLINE half2 __floats2half2_rn(float x, float y) { return {x, y}; }
GPULAB_INLINE half2 __float22half2_rn(float2 v) { return {v.x, v.y}; }
GPULAB_INLINE float2 __half22float2(half2 v) { return {v.x, v.y}; }
GPULAB_INLINE half __low2half(half2 v) { return v.x; }
GPULAB_INLINE half __high2half(half2 v) { return v.y; }
GPULAB_INLINE float __low2float(half2 v) { return v.x; }
GPULAB_INLINE float __high2float(half2 v) { return v.y; }
GPULAB_INLINE half2 __low2half2(half2 v) { return {v.x, v.x}; }
GPULAB_INLINE half2 __high2half2(half2 v) { return {v.y, v.y}; }
GPULAB_INLINE half2 __lowhigh2highlow(half2 v) { return {v.y, v.x}; }
GPULAB_INLINE half2 __lows2half2(half2 a, half2 b) { return {a.x, b.x}; }
GPULAB_INLINE half2 __highs2half2(half2 a, half2 b) { return {a.y, b.y}; }

// Each makes the half2 form of a function of two or three halves.
#define GPULAB_PAIRED_2(paired, name) \
    GPULAB_INLINE half2 paired(half2 a, half2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define GPULAB_PAIRED_3(paired, name)                       \
    GPULAB_INLINE half2 paired(half2 a, half2 b, half2 c) { \
        return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)};  \
    }

#define GPULAB_HALF_ARITHMETIC(name, paired, sign)                                             \
    GPULAB_INLINE half name(half a, half b) { return float(a) sign float(b); }                 \
    GPULAB_PAIRED_2(paired, name)                                                              \
    GPULAB_INLINE half operator sign(const half& a, const half& b) { return name(a, b); }      \
    GPULAB_INLINE half2 operator sign(const half2& a, const half2& b) { return paired(a, b); } \
    GPULAB_INLINE half& operator sign## = (half & a, const half& b) { return a = name(a, b); } \
    GPULAB_INLINE half2& operator sign## = (half2 & a, const half2& b) { return a = paired(a, b); }
GPULAB_HALF_ARITHMETIC(__hadd, __hadd2, +)
GPULAB_HALF_ARITHMETIC(__hsub, __hsub2, -)
GPULAB_HALF_ARITHMETIC(__hmul, __hmul2, *)
GPULAB_HALF_ARITHMETIC(__hdiv, __h2div, /)

// _rn forbids fusing with a neighbour, which never happens here. _sat clamps to [0, 1].
#define GPULAB_HALF_VARIANTS(name)                                                    \
    GPULAB_INLINE half name##_rn(half a, half b) { return name(a, b); }               \
    GPULAB_INLINE half name##_sat(half a, half b) { return __saturatef(name(a, b)); } \
    GPULAB_PAIRED_2(name##2_rn, name##_rn)                                            \
    GPULAB_PAIRED_2(name##2_sat, name##_sat)
GPULAB_HALF_VARIANTS(__hadd)
GPULAB_HALF_VARIANTS(__hsub)
GPULAB_HALF_VARIANTS(__hmul)

#define GPULAB_HALF_STEPS(T, one)                          \
    GPULAB_INLINE T& operator++(T& x) { return x += one; } \
    GPULAB_INLINE T& operator--(T& x) { return x -= one; } \
    GPULAB_INLINE T operator++(T& x, int) {                \
        T old = x;                                         \
        ++x;                                               \
        return old;                                        \
    }                                                      \
    GPULAB_INLINE T operator--(T& x, int) {                \
        T old = x;                                         \
        --x;                                               \
        return old;                                        \
    }
GPULAB_HALF_STEPS(half, half(1))
GPULAB_HALF_STEPS(half2, half2(1, 1))

GPULAB_INLINE bool __hisnan(half x) { return isnan(float(x)); }
GPULAB_INLINE int __hisinf(half x) { return isinf(float(x)) ? (float(x) < 0 ? -1 : 1) : 0; }

GPULAB_INLINE half2 __hisnan2(half2 v) { return {int(__hisnan(v.x)), int(__hisnan(v.y))}; }

// Pairs compare to 1.0 or 0.0 in each half, to a mask of 16 bits for each, or to "both hold".
#define GPULAB_PAIRED_COMPARISONS(test)                                           \
    GPULAB_INLINE half2 __h##test##2(half2 a, half2 b) {                          \
        return {int(__h##test(a.x, b.x)), int(__h##test(a.y, b.y))};              \
    }                                                                             \
    GPULAB_INLINE unsigned __h##test##2_mask(half2 a, half2 b) {                  \
        return 0xffffu * __h##test(a.x, b.x) | 0xffff0000u * __h##test(a.y, b.y); \
    }                                                                             \
    GPULAB_INLINE bool __hb##test##2(half2 a, half2 b) { return __h##test##2_mask(a, b) == ~0u; }

// For a NaN the named comparisons are false, even __hne, and those that end in u are true.
// They compare floats, because clang is slow to choose among the many operators that fit a half.
#define GPULAB_HALF_COMPARISON(test, sign)                               \
    GPULAB_INLINE bool operator sign(const half& a, const half& b) {     \
        return float(a) sign float(b);                                   \
    }                                                                    \
    GPULAB_INLINE bool operator sign(const half2& a, const half2& b) {   \
        return float(a.x) sign float(b.x) && float(a.y) sign float(b.y); \
    }                                                                    \
    GPULAB_INLINE bool __h##test(half a, half b) {                       \
        return float(a) sign float(b) && !__hisnan(a) && !__hisnan(b);   \
    }                                                                    \
    GPULAB_INLINE bool __h##test##u(half a, half b) {                    \
        return float(a) sign float(b) || __hisnan(a) || __hisnan(b);     \
    }                                                                    \
    GPULAB_PAIRED_COMPARISONS(test)                                      \
    GPULAB_PAIRED_COMPARISONS(test##u)
GPULAB_HALF_COMPARISON(eq, ==)
GPULAB_HALF_COMPARISON(ne, !=)
GPULAB_HALF_COMPARISON(lt, <)
GPULAB_HALF_COMPARISON(le, <=)
GPULAB_HALF_COMPARISON(gt, >)
GPULAB_HALF_COMPARISON(ge, >=)

#define GPULAB_HALF_FUNCTION(name, paired, in_float)               \
    GPULAB_INLINE half name(half x) { return in_float(float(x)); } \
    GPULAB_INLINE half2 paired(half2 v) { return {name(v.x), name(v.y)}; }
GPULAB_HALF_FUNCTION(__hneg, __hneg2, -)
GPULAB_HALF_FUNCTION(__habs, __habs2, fabs)
GPULAB_HALF_FUNCTION(hceil, h2ceil, ceil)
GPULAB_HALF_FUNCTION(hcos, h2cos, cos)
GPULAB_HALF_FUNCTION(hexp, h2exp, exp)
GPULAB_HALF_FUNCTION(hexp2, h2exp2, exp2)
GPULAB_HALF_FUNCTION(hexp10, h2exp10, exp10)
GPULAB_HALF_FUNCTION(hfloor, h2floor, floor)
GPULAB_HALF_FUNCTION(hlog, h2log, log)
GPULAB_HALF_FUNCTION(hlog2, h2log2, log2)
GPULAB_HALF_FUNCTION(hlog10, h2log10, log10)
GPULAB_HALF_FUNCTION(hrcp, h2rcp, __frcp_rn)
GPULAB_HALF_FUNCTION(hrint, h2rint, rint)
GPULAB_HALF_FUNCTION(hrsqrt, h2rsqrt, rsqrt)
GPULAB_HALF_FUNCTION(hsin, h2sin, sin)
GPULAB_HALF_FUNCTION(hsqrt, h2sqrt, sqrt)
GPULAB_HALF_FUNCTION(htanh, h2tanh, tanh)
GPULAB_HALF_FUNCTION(htanh_approx, h2tanh_approx, tanh)
GPULAB_HALF_FUNCTION(htrunc, h2trunc, trunc)

GPULAB_INLINE half operator+(const half& x) { return x; }
GPULAB_INLINE half2 operator+(const half2& v) { return v; }
GPULAB_INLINE half operator-(const half& x) { return __hneg(x); }
GPULAB_INLINE half2 operator-(const half2& v) { return __hneg2(v); }

// The plain form passes over a NaN, and the _nan form returns it.
#define GPULAB_HALF_EXTREME(name, in_float)                                          \
    GPULAB_INLINE half name(half a, half b) { return in_float(float(a), float(b)); } \
    GPULAB_INLINE half name##_nan(half a, half b) {                                  \
        return __hisnan(a) || __hisnan(b) ? __hadd(a, b) : name(a, b);               \
    }                                                                                \
    GPULAB_PAIRED_2(name##2, name)                                                   \
    GPULAB_PAIRED_2(name##2_nan, name##_nan)
GPULAB_HALF_EXTREME(__hmin, fmin)
GPULAB_HALF_EXTREME(__hmax, fmax)

GPULAB_INLINE half __hfma(half a, half b, half c) {
    return __ushort_as_half(gpulab::half_fma(a.bits, b.bits, c.bits));
}
GPULAB_INLINE half __hfma_sat(half a, half b, half c) { return __saturatef(__hfma(a, b, c)); }
GPULAB_INLINE half __hfma_relu(half a, half b, half c) { return __hmax_nan(__hfma(a, b, c), 0); }
GPULAB_PAIRED_3(__hfma2, __hfma)
GPULAB_PAIRED_3(__hfma2_sat, __hfma_sat)
GPULAB_PAIRED_3(__hfma2_relu, __hfma_relu)

// a * b + c, with each pair taken as a complex number.
GPULAB_INLINE half2 __hcmadd(half2 a, half2 b, half2 c) {
    half2 b_times_i = {__hneg(b.y), b.x};
    return __hfma2(__high2half2(a), b_times_i, __hfma2(__low2half2(a), b, c));
}

#define GPULAB_HALF_SHUFFLE(name, mode)                                            \
    GPULAB_SHUFFLE(name, mode, half2)                                              \
    GPULAB_INLINE half name(unsigned mask, half value, int lane, int width = 32) { \
        return name(mask, half2(value, value), lane, width).x;                     \
    }
GPULAB_HALF_SHUFFLE(__shfl_sync, idx)
GPULAB_HALF_SHUFFLE(__shfl_up_sync, up)
GPULAB_HALF_SHUFFLE(__shfl_down_sync, down)
GPULAB_HALF_SHUFFLE(__shfl_xor_sync, bfly)

namespace gpulab {
GPULAB_ATOMIC_IN(, add_half, unsigned short, "add.noftz.f16", "h")
}
GPULAB_INLINE half atomicAdd(half* address, half x) {
    return __ushort_as_half(gpulab::add_half(&address->bits, x.bits));
}
GPULAB_INLINE half2 atomicAdd(half2* address, half2 v) {
    return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y)};
}
