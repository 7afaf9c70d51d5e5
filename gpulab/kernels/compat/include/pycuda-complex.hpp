// pycuda::complex, which is spelled like std::complex and laid out like NumPy's complex numbers.
#pragma once

extern "C++" {  // SourceModule puts extern "C" around a source
namespace pycuda {

template <class T> struct complex {
    typedef T value_type;
    T _M_re, _M_im;  // programs use these names

    __device__ complex(T re = 0, T im = 0) : _M_re(re), _M_im(im) {}
    template <class U> __device__ complex(const complex<U>& z) : _M_re(z._M_re), _M_im(z._M_im) {}

    __device__ T real() const { return _M_re; }
    __device__ T imag() const { return _M_im; }
    __device__ void real(T re) { _M_re = re; }
    __device__ void imag(T im) { _M_im = im; }

    __device__ complex operator+() const { return *this; }
    __device__ complex operator-() const { return {-_M_re, -_M_im}; }
    __device__ complex& operator+=(complex b) { return *this = *this + b; }
    __device__ complex& operator-=(complex b) { return *this = *this - b; }
    __device__ complex& operator*=(complex b) { return *this = *this * b; }
    __device__ complex& operator/=(complex b) { return *this = *this / b; }

    // As friends, these take a real number on either side too.
    friend __device__ bool operator==(complex a, complex b) {
        return a._M_re == b._M_re && a._M_im == b._M_im;
    }
    friend __device__ complex operator+(complex a, complex b) {
        return {a._M_re + b._M_re, a._M_im + b._M_im};
    }
    friend __device__ complex operator-(complex a, complex b) {
        return {a._M_re - b._M_re, a._M_im - b._M_im};
    }
    friend __device__ complex operator*(complex a, complex b) {
        return {a._M_re * b._M_re - a._M_im * b._M_im, a._M_re * b._M_im + a._M_im * b._M_re};
    }
    friend __device__ complex operator/(complex a, complex b) {
        T length = ::hypot(b._M_re, b._M_im);  // its square could overflow
        if (length == 0) return {a._M_re / length, a._M_im / length};
        complex turned = a * complex(b._M_re / length, -b._M_im / length);
        return {turned._M_re / length, turned._M_im / length};
    }
};

#define GPULAB_COMPLEX template <class T> __device__ inline
GPULAB_COMPLEX T real(complex<T> z) { return z.real(); }
GPULAB_COMPLEX T imag(complex<T> z) { return z.imag(); }
GPULAB_COMPLEX T abs(complex<T> z) { return ::hypot(z.real(), z.imag()); }
GPULAB_COMPLEX T arg(complex<T> z) { return ::atan2(z.imag(), z.real()); }
GPULAB_COMPLEX T norm(complex<T> z) { return z.real() * z.real() + z.imag() * z.imag(); }
GPULAB_COMPLEX complex<T> conj(complex<T> z) { return {z.real(), -z.imag()}; }
GPULAB_COMPLEX complex<T> polar(T length, T angle = 0) {
    return {length * ::cos(angle), length * ::sin(angle)};
}

GPULAB_COMPLEX complex<T> exp(complex<T> z) { return polar(::exp(z.real()), z.imag()); }
GPULAB_COMPLEX complex<T> log(complex<T> z) { return {::log(abs(z)), arg(z)}; }
GPULAB_COMPLEX complex<T> log10(complex<T> z) { return log(z) * T(M_LOG10E); }
GPULAB_COMPLEX complex<T> sqrt(complex<T> z) {
    T larger = ::sqrt((abs(z) + ::fabs(z.real())) / 2);
    T smaller = larger == 0 ? 0 : ::fabs(z.imag()) / (2 * larger);
    if (z.real() >= 0) return {larger, ::copysign(smaller, z.imag())};
    return {smaller, ::copysign(larger, z.imag())};
}

GPULAB_COMPLEX complex<T> sinh(complex<T> z) {
    return {::sinh(z.real()) * ::cos(z.imag()), ::cosh(z.real()) * ::sin(z.imag())};
}
GPULAB_COMPLEX complex<T> cosh(complex<T> z) {
    return {::cosh(z.real()) * ::cos(z.imag()), ::sinh(z.real()) * ::sin(z.imag())};
}
GPULAB_COMPLEX complex<T> tanh(complex<T> z) {
    if (::fabs(z.real()) > 30) return ::copysign(T(1), z.real());  // before sinh and cosh overflow
    return sinh(z) / cosh(z);
}
GPULAB_COMPLEX complex<T> sin(complex<T> z) {
    return sinh(z * complex<T>(0, 1)) * complex<T>(0, -1);
}
GPULAB_COMPLEX complex<T> cos(complex<T> z) { return cosh(z * complex<T>(0, 1)); }
GPULAB_COMPLEX complex<T> tan(complex<T> z) {
    return tanh(z * complex<T>(0, 1)) * complex<T>(0, -1);
}

GPULAB_COMPLEX complex<T> pow(complex<T> z, complex<T> power) {
    return z == T(0) ? complex<T>(power == T(0)) : exp(power * log(z));
}
GPULAB_COMPLEX complex<T> pow(complex<T> z, T power) { return pow(z, complex<T>(power)); }
GPULAB_COMPLEX complex<T> pow(T x, complex<T> power) { return pow(complex<T>(x), power); }
GPULAB_COMPLEX complex<T> pow(complex<T> z, int power) {
    complex<T> result = 1;
    for (int left = power; left != 0; left /= 2, z *= z)
        if (left % 2) result *= z;
    return power < 0 ? T(1) / result : result;
}
#undef GPULAB_COMPLEX

}  // namespace pycuda
}
