// The functions that nvcc gives to host code too, and the mixed types that <cmath> takes.
#pragma once

#define GPULAB_HOST_MIN_MAX(Result, A, B)                                 \
    inline Result min(A a, B b) { return (Result)b < (Result)a ? b : a; } \
    inline Result max(A a, B b) { return (Result)a < (Result)b ? b : a; }
#define GPULAB_HOST_INTEGERS(T)                             \
    GPULAB_HOST_MIN_MAX(T, T, T)                            \
    GPULAB_HOST_MIN_MAX(unsigned T, unsigned T, unsigned T) \
    GPULAB_HOST_MIN_MAX(unsigned T, T, unsigned T)          \
    GPULAB_HOST_MIN_MAX(unsigned T, unsigned T, T)
#define GPULAB_HOST_FLOATS(Result, A, B)                               \
    inline Result min(A a, B b) { return fmin(Result(a), Result(b)); } \
    inline Result max(A a, B b) { return fmax(Result(a), Result(b)); }

GPULAB_HOST_INTEGERS(int)
GPULAB_HOST_INTEGERS(long)
GPULAB_HOST_INTEGERS(long long)
GPULAB_HOST_FLOATS(float, float, float)
GPULAB_HOST_FLOATS(double, double, double)
GPULAB_HOST_FLOATS(double, float, double)
GPULAB_HOST_FLOATS(double, double, float)

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return 1 / sqrtf(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double normcdf(double x) { return erfc(-x / sqrt(2.0)) / 2; }
inline float normcdff(float x) { return normcdf(double(x)); }
