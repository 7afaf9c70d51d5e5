#include "dense.hpp"

namespace nn {
namespace {
template <Activation A, typename T> __global__ void forward(const T *w, const T *x, T *y, int inputs) {
    T sum{};
    for (int i = 0; i < inputs; ++i) sum = fma(w[threadIdx.x * inputs + i], x[i], sum);
    if constexpr (A == Activation::Relu) y[threadIdx.x] = max(sum, T(0));
    else y[threadIdx.x] = 1 / (1 + exp(-sum));
}
}  // namespace

void dense(const real *w, const real *x, real *y, int inputs, dim3 outputs, Activation activation) {
    if (activation == Activation::Relu) forward<Activation::Relu><<<1, outputs>>>(w, x, y, inputs);
    else forward<Activation::Sigmoid><<<1, outputs>>>(w, x, y, inputs);
}
}  // namespace nn
