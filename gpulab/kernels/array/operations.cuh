// What can be done to elements, each with the meaning and the name that NumPy gives it.
// An operation is a type, so that a kernel can take it as a template argument and inline it.
#pragma once
#include "numbers.cuh"

#define UNARY(Name) struct Name { template <class T> __device__ auto operator()(T x) const
#define BINARY(Name) struct Name { template <class T> __device__ auto operator()(T a, T b) const

BINARY(Add) { return T(a + b); } };
BINARY(Subtract) { return T(a - b); } };
BINARY(Multiply) { return T(a * b); } };
BINARY(Divide) { return a / b; } };
BINARY(Equal) { return a == b; } };
BINARY(NotEqual) { return !(a == b); } };
BINARY(Less) { return a < b; } };
BINARY(LessEqual) { return a <= b; } };
BINARY(Greater) { return a > b; } };
BINARY(GreaterEqual) { return a >= b; } };
BINARY(BitwiseAnd) { return T(a & b); } };
BINARY(BitwiseOr) { return T(a | b); } };
BINARY(BitwiseXor) { return T(a ^ b); } };
// Only NaN differs from itself. Unlike fminf and fmaxf, these two let it through to be seen.
BINARY(Minimum) { return a < b || a != a ? a : b; } };
BINARY(Maximum) { return a > b || a != a ? a : b; } };

// C rounds a quotient towards zero, and Python downwards.
BINARY(Remainder) {
    T rest;
    if constexpr (is_float<T>) rest = fmod(a, b);
    else rest = b == 0 ? 0 : a % b;
    return T(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest);
} };
BINARY(FloorDivide) {
    if constexpr (is_float<T>) {
        T rest = fmod(a, b);
        return b == 0 ? a / b : rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    } else {
        return T(b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)));
    }
} };

UNARY(Positive) { return x; } };
UNARY(Negative) { return T(-x); } };
UNARY(Square) { return T(x * x); } };
UNARY(Sign) { return x != x ? x : T((x > 0) - (x < 0)); } };
UNARY(Sqrt) { return sqrt(x); } };
UNARY(Log1p) { return log1p(x); } };
UNARY(Sin) { return sin(x); } };
UNARY(Cos) { return cos(x); } };
UNARY(Tanh) { return tanh(x); } };
UNARY(Sigmoid) { return 1 / (1 + exp(-x)); } };
UNARY(Relu) { return x < 0 ? T(0) : x; } };
UNARY(Isnan) { return !(x == x); } };
UNARY(Isfinite) { return x - x == T{}; } };
UNARY(Invert) {
    if constexpr (is_same<T, bool>) return !x;
    else return T(~x);
} };
UNARY(Conjugate) {
    if constexpr (is_complex<T>) return T{x.re, -x.im};
    else return x;
} };
UNARY(Absolute) {
    if constexpr (is_complex<T>) return hypot(x.re, x.im);
    else if constexpr (is_float<T>) return fabs(x);
    else return T(x < 0 ? -x : x);
} };
UNARY(AbsoluteSquare) {
    if constexpr (is_complex<T>) return x.re * x.re + x.im * x.im;
    else return x * x;
} };
UNARY(Exp) {
    if constexpr (is_complex<T>) return T{exp(x.re) * cos(x.im), exp(x.re) * sin(x.im)};
    else return exp(x);
} };
UNARY(Log) {
    if constexpr (is_complex<T>) return T{log(hypot(x.re, x.im)), atan2(x.im, x.re)};
    else return log(x);
} };

BINARY(Power) {
    if constexpr (is_float<T>) return pow(a, b);
    else if constexpr (is_complex<T>) return b == T{} ? T{1, 0} : a == T{} ? a : Exp{}(b * Log{}(a));
    else {
        T result = 1;
        for (; b > 0; b /= 2, a *= a)
            if (b % 2) result *= a;
        return result;
    }
} };

struct Where {
    template <class T> __device__ T operator()(T condition, T a, T b) const { return condition == T{} ? b : a; }
};
