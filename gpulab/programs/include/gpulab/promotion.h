// <cmath> takes integers and mixed types as double, as in sqrt(2) and pow(x, 0.5). The library's
// own versions of that are for the host alone.
#pragma once

#define GPULAB_PROMOTE_1(name)       \
    template <class T>               \
        requires(__is_integral(T))   \
    GPULAB_INLINE double name(T x) { \
        return name(double(x));      \
    }
#define GPULAB_PROMOTE_2(name)                             \
    template <class A, class B>                            \
        requires(__is_arithmetic(A) && __is_arithmetic(B)) \
    GPULAB_INLINE double name(A a, B b) {                  \
        return name(double(a), double(b));                 \
    }

#include <gpulab/promoted.inc>
