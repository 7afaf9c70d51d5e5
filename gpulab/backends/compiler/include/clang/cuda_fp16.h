// Half precision. Sums, products and quotients are worked in float, which rounds them correctly.
#pragma once

namespace gpulab {
GPULAB_ASM_1(float, widen, unsigned short, "cvt.f32.f16", "f", "h")
GPULAB_ASM_1(unsigned short, narrow_rn, double, "cvt.rn.f16.f64", "h", "d")
GPULAB_ASM_1(unsigned short, narrow_rz, double, "cvt.rz.f16.f64", "h", "d")
GPULAB_ASM_1(unsigned short, narrow_ru, double, "cvt.rp.f16.f64", "h", "d")
GPULAB_ASM_1(unsigned short, narrow_rd, double, "cvt.rm.f16.f64", "h", "d")
GPULAB_ASM_3(unsigned short, half_fma, "fma.rn.f16", "h")
}  // namespace gpulab

#define GPULAB_HALF_FROM(T) GPULAB_INLINE __half(T x) : bits(gpulab::narrow_rn(x)) {}

struct alignas(2) __half {
    unsigned short bits;
    __half() = default;
    GPULAB_HALF_FROM(float) GPULAB_HALF_FROM(double) GPULAB_HALF_FROM(int)
    GPULAB_HALF_FROM(unsigned) GPULAB_HALF_FROM(long) GPULAB_HALF_FROM(unsigned long)
    GPULAB_HALF_FROM(long long) GPULAB_HALF_FROM(unsigned long long)
    GPULAB_INLINE operator float() const { return gpulab::widen(bits); }
};
struct alignas(4) __half2 {
    __half x, y;
    __half2() = default;
    GPULAB_INLINE __half2(__half x, __half y) : x(x), y(y) {}
};
using half = __half;
using half2 = __half2;

GPULAB_SAME_BITS(half, __ushort_as_half, unsigned short)
GPULAB_SAME_BITS(half, __short_as_half, short)
GPULAB_SAME_BITS(unsigned short, __half_as_ushort, half)
GPULAB_SAME_BITS(short, __half_as_short, half)

#define GPULAB_HALF_CONVERSIONS(mode)                                                          \
    GPULAB_INLINE half __float2half_##mode(float x) { return __ushort_as_half(gpulab::narrow_##mode(x)); }    \
    GPULAB_INLINE half __int2half_##mode(int x) { return __ushort_as_half(gpulab::narrow_##mode(x)); }        \
    GPULAB_INLINE half __uint2half_##mode(unsigned x) { return __ushort_as_half(gpulab::narrow_##mode(x)); }  \
    GPULAB_INLINE int __half2int_##mode(half x) { return __float2int_##mode(x); }              \
    GPULAB_INLINE unsigned __half2uint_##mode(half x) { return __float2uint_##mode(x); }
GPULAB_HALF_CONVERSIONS(rn)
GPULAB_HALF_CONVERSIONS(rz)
GPULAB_HALF_CONVERSIONS(ru)
GPULAB_HALF_CONVERSIONS(rd)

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

#define GPULAB_HALF_ARITHMETIC(name, paired, sign)                                            \
    GPULAB_INLINE half name(half a, half b) { return float(a) sign float(b); }                \
    GPULAB_INLINE half2 paired(half2 a, half2 b) { return {name(a.x, b.x), name(a.y, b.y)}; } \
    GPULAB_INLINE half operator sign(const half& a, const half& b) { return name(a, b); }     \
    GPULAB_INLINE half2 operator sign(const half2& a, const half2& b) { return paired(a, b); }\
    GPULAB_INLINE half& operator sign##=(half& a, const half& b) { return a = name(a, b); }   \
    GPULAB_INLINE half2& operator sign##=(half2& a, const half2& b) { return a = paired(a, b); }
GPULAB_HALF_ARITHMETIC(__hadd, __hadd2, +)
GPULAB_HALF_ARITHMETIC(__hsub, __hsub2, -)
GPULAB_HALF_ARITHMETIC(__hmul, __hmul2, *)
GPULAB_HALF_ARITHMETIC(__hdiv, __h2div, /)

GPULAB_INLINE bool __hisnan(half x) { return isnan(float(x)); }
GPULAB_INLINE int __hisinf(half x) { return isinf(float(x)) ? (float(x) < 0 ? -1 : 1) : 0; }

// The named comparisons are false for a NaN, even __hne.
#define GPULAB_HALF_COMPARISON(name, sign)                                                     \
    GPULAB_INLINE bool operator sign(const half& a, const half& b) { return float(a) sign float(b); } \
    GPULAB_INLINE bool name(half a, half b) { return a sign b && !__hisnan(a) && !__hisnan(b); } \
    GPULAB_INLINE half2 name##2(half2 a, half2 b) { return {int(name(a.x, b.x)), int(name(a.y, b.y))}; }
GPULAB_HALF_COMPARISON(__heq, ==)
GPULAB_HALF_COMPARISON(__hne, !=)
GPULAB_HALF_COMPARISON(__hlt, <)
GPULAB_HALF_COMPARISON(__hle, <=)
GPULAB_HALF_COMPARISON(__hgt, >)
GPULAB_HALF_COMPARISON(__hge, >=)

#define GPULAB_HALF_FUNCTION(name, paired, in_float)                       \
    GPULAB_INLINE half name(half x) { return in_float(float(x)); }         \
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
GPULAB_HALF_FUNCTION(htrunc, h2trunc, trunc)

GPULAB_INLINE half operator-(const half& x) { return __hneg(x); }
GPULAB_INLINE half2 operator-(const half2& v) { return __hneg2(v); }
GPULAB_INLINE half __hmin(half a, half b) { return fmin(float(a), float(b)); }
GPULAB_INLINE half __hmax(half a, half b) { return fmax(float(a), float(b)); }
GPULAB_INLINE half2 __hmin2(half2 a, half2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
GPULAB_INLINE half2 __hmax2(half2 a, half2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
GPULAB_INLINE half __hfma(half a, half b, half c) {
    return __ushort_as_half(gpulab::half_fma(a.bits, b.bits, c.bits));
}
GPULAB_INLINE half __hadd_rn(half a, half b) { return a + b; }
GPULAB_INLINE half __hsub_rn(half a, half b) { return a - b; }
GPULAB_INLINE half __hmul_rn(half a, half b) { return a * b; }
GPULAB_INLINE half __hfma_sat(half a, half b, half c) { return __saturatef(__hfma(a, b, c)); }
GPULAB_INLINE half2 __hfma2(half2 a, half2 b, half2 c) {
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

#define GPULAB_HALF_SHUFFLE(name, mode)                                             \
    GPULAB_SHUFFLE(name, mode, half2)                                               \
    GPULAB_INLINE half name(unsigned mask, half value, int lane, int width = 32) {  \
        return name(mask, half2(value, value), lane, width).x;                      \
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
