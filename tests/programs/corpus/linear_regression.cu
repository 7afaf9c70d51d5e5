// Gradient descent, with a benchmark helper that takes any callable.
#include <chrono>
#include <functional>
#include <iostream>
#include <tuple>

__global__ void gradient(const float *x, const float *y, int n, float w, float b, float2 *sum) {
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    auto residual = [&](int k) { return w * x[k] + b - y[k]; };
    if (i < n) {
        atomicAdd(&sum->x, residual(i) * x[i] / n);
        atomicAdd(&sum->y, residual(i) / n);
    }
}

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), int n, Arguments... arguments) {
    kernel<<<(n + 127) / 128, 128>>>(arguments...);
    cudaDeviceSynchronize();
}

long long microseconds(const std::function<void()> &work) {
    using namespace std::chrono;
    const auto begin = steady_clock::now();
    work();
    return duration_cast<std::chrono::microseconds>(steady_clock::now() - begin).count();
}

int main() {
    constexpr int n{300};
    float *x, *y, w{}, b{};
    float2 *sum;
    cudaMallocManaged(&x, n * sizeof *x);
    cudaMallocManaged(&y, n * sizeof *y);
    cudaMallocManaged(&sum, sizeof *sum);
    for (int i = 0; i < n; ++i) x[i] = 2.0f * i / n - 1, y[i] = 3 * x[i] + 0.5f;
    const auto time = microseconds([&] {
        for (int epoch = 1; epoch <= 15; ++epoch) {
            *sum = {0, 0};
            launch(gradient, n, x, y, n, w, b, sum);
            std::tie(w, b) = std::make_tuple(w - 0.9f * sum->x, b - 0.9f * sum->y);
            if (epoch % 5 == 0) std::cout << "epoch " << epoch << ": w = " << w << ", b = " << b << std::endl;
        }
    });
    std::cout << "Trained in " << time << " us" << std::endl;
    cudaFree(x); cudaFree(y); cudaFree(sum);
}
