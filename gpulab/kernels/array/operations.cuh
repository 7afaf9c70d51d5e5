// What can be done to elements, each with the meaning and the name that NumPy gives it.
// An operation is a type, so that a kernel can take it as a template argument and inline it.
#pragma once
#include "numbers.cuh"

#define UNARY template <class T> __device__ auto operator()(T x) const
#define BINARY template <class T> __device__ auto operator()(T a, T b) const

// clang-format off
struct Add { BINARY { return T(a + b); } };
struct Subtract { BINARY { return T(a - b); } };
struct Multiply { BINARY { return T(a * b); } };
struct Divide { BINARY { return a / b; } };
struct Equal { BINARY { return a == b; } };
struct NotEqual { BINARY { return !(a == b); } };
struct Less { BINARY { return a < b; } };
struct LessEqual { BINARY { return a <= b; } };
struct Greater { BINARY { return a > b; } };
struct GreaterEqual { BINARY { return a >= b; } };
struct BitwiseAnd { BINARY { return T(a & b); } };
struct BitwiseOr { BINARY { return T(a | b); } };
struct BitwiseXor { BINARY { return T(a ^ b); } };
// Only NaN differs from itself. Unlike fminf and fmaxf, these two let it through to be seen.
struct Minimum { BINARY { return a < b || a != a ? a : b; } };
struct Maximum { BINARY { return a > b || a != a ? a : b; } };

// C rounds a quotient towards zero, and Python downwards. A zero keeps the sign of its side.
struct Remainder { BINARY {
    T rest;
    if constexpr (is_float<T>) {
        rest = fmod(a, b);
        if (rest == 0) return copysign(rest, b);
    } else {
        rest = b == 0 ? 0 : a % b;
    }
    return T(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest);
} };
struct FloorDivide { BINARY {
    if constexpr (is_float<T>) {
        T rest = fmod(a, b), quotient = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
        return b == 0 ? a / b : quotient == 0 ? copysign(quotient, a / b) : quotient;
    } else {
        return T(b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)));
    }
} };

struct Identity { UNARY { return x; } };
struct Positive : Identity {};
struct Negative { UNARY { return T(-x); } };
struct Square { UNARY { return T(x * x); } };
struct Sign { UNARY { return x != x ? x : T((x > 0) - (x < 0)); } };
struct Sqrt { UNARY { return sqrt(x); } };
struct Log1p { UNARY { return log1p(x); } };
struct Sin { UNARY { return sin(x); } };
struct Cos { UNARY { return cos(x); } };
struct Tanh { UNARY { return tanh(x); } };
struct Sigmoid { UNARY { return 1 / (1 + exp(-x)); } };
struct Relu { UNARY { return x < 0 ? T(0) : x; } };
struct Isnan { UNARY { return !(x == x); } };
struct Isfinite { UNARY { return x - x == T{}; } };
struct Invert { UNARY {
    if constexpr (is_same<T, bool>) return !x;
    else return T(~x);
} };
struct Conjugate { UNARY {
    if constexpr (is_complex<T>) return T{x.re, -x.im};
    else return x;
} };
struct Absolute { UNARY {
    if constexpr (is_complex<T>) return hypot(x.re, x.im);
    else if constexpr (is_float<T>) return fabs(x);
    else return T(x < 0 ? -x : x);
} };
struct AbsoluteSquare { UNARY {
    if constexpr (is_complex<T>) return x.re * x.re + x.im * x.im;
    else return x * x;
} };
struct Exp { UNARY {
    if constexpr (is_complex<T>) {
        auto radius = exp(x.re);  // which may be infinite, and inf * 0 is NaN
        return T{radius * cos(x.im), x.im == 0 ? x.im : radius * sin(x.im)};
    } else return exp(x);
} };
struct Log { UNARY {
    if constexpr (is_complex<T>) return T{log(hypot(x.re, x.im)), atan2(x.im, x.re)};
    else return log(x);
} };

template <class T, class Integer> __device__ T power_by_squaring(T base, Integer exponent, T one) {
    T result = exponent % 2 ? base : one;
    while ((exponent /= 2) > 0) {
        base = base * base;
        if (exponent % 2) result = result * base;
    }
    return result;
}
struct Power { BINARY {
    if constexpr (is_float<T>) return pow(a, b);
    else if constexpr (is_complex<T>) {
        T one = {1, 0};
        if (b == T{}) return one;
        if (a == T{}) return b.re > 0 ? T{} : T{NAN, NAN};  // zero has no logarithm
        if (b.im != 0 || b.re != rint(b.re) || fabs(b.re) >= 100) return Exp{}(b * Log{}(a));
        T power = power_by_squaring(a, int(fabs(b.re)), one);  // so that 1j ** 3 is exactly -1j
        return b.re > 0 ? power : one / power;
    } else return power_by_squaring(a, b, T(1));
} };
// clang-format on

struct Where {
    template <class T> __device__ T operator()(T condition, T a, T b) const {
        return condition == T{} ? b : a;
    }
};
