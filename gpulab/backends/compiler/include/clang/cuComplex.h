// Complex numbers as pairs of floats or doubles.
#pragma once

#define GPULAB_COMPLEX(Complex, T, suffix)                                                        \
    typedef T##2 Complex;                                                                         \
    GPULAB_INLINE Complex make_##Complex(T real, T imaginary) { return {real, imaginary}; }       \
    GPULAB_INLINE T cuCreal##suffix(Complex z) { return z.x; }                                    \
    GPULAB_INLINE T cuCimag##suffix(Complex z) { return z.y; }                                    \
    GPULAB_INLINE T cuCabs##suffix(Complex z) { return hypot(z.x, z.y); }                         \
    GPULAB_INLINE Complex cuConj##suffix(Complex z) { return {z.x, -z.y}; }                       \
    GPULAB_INLINE Complex cuCadd##suffix(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; } \
    GPULAB_INLINE Complex cuCsub##suffix(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; } \
    GPULAB_INLINE Complex cuCmul##suffix(Complex a, Complex b) {                                  \
        return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};                                    \
    }                                                                                             \
    GPULAB_INLINE Complex cuCdiv##suffix(Complex a, Complex b) {                                  \
        T length = cuCabs##suffix(b); /* dividing twice avoids the overflow of its square */      \
        return cuCmul##suffix({a.x / length, a.y / length}, {b.x / length, -b.y / length});       \
    }                                                                                             \
    GPULAB_INLINE Complex cuCfma##suffix(Complex a, Complex b, Complex c) {                       \
        return cuCadd##suffix(cuCmul##suffix(a, b), c);                                           \
    }

GPULAB_COMPLEX(cuFloatComplex, float, f)
GPULAB_COMPLEX(cuDoubleComplex, double, )

typedef cuFloatComplex cuComplex;
GPULAB_INLINE cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
GPULAB_INLINE cuDoubleComplex cuComplexFloatToDouble(cuComplex z) { return {z.x, z.y}; }
GPULAB_INLINE cuComplex cuComplexDoubleToFloat(cuDoubleComplex z) {
    return {float(z.x), float(z.y)};
}
