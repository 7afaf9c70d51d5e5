// One generic kernel, given functors and extended lambdas.
#include <iomanip>
#include <iostream>

template <typename F> __global__ void forEach(int n, F f) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) f(i);
}

template <typename F> void parallelFor(int n, F f) {
    forEach<<<(n + 63) / 64, 64>>>(n, f);
    cudaDeviceSynchronize();
}

struct Ramp {
    float *x, step;
    __device__ void operator()(int i) const { x[i] = i * step; }
};

int main() {
    const int n = 200;
    float *x, shift = 0.125f;
    cudaMallocManaged(&x, n * sizeof(float));
    parallelFor(n, Ramp{x, 0.01f});
    parallelFor(n, [=] __device__ (int i) { x[i] = tanhf(x[i]) + shift; });
    auto square = [x] __host__ __device__ (int i) { x[i] *= x[i]; };
    parallelFor(n - 1, square);
    square(n - 1);
    std::cout << std::fixed << std::setprecision(5);
    for (int i : {0, 50, 198, 199}) std::cout << std::setw(4) << i << std::setw(10) << x[i] << "\n";
    cudaFree(x);
}
