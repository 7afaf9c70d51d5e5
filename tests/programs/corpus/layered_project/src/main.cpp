// Plain C++ that uses the runtime, with its kernels in another file.
#include <cuda_runtime.h>
#include <iostream>
#include <vector>
#include "dense.hpp"
#include "gpu_timer.hpp"

int main() {
    const int inputs = 20, outputs = 5;
    std::vector<real> weights(inputs * outputs), x(inputs), y(outputs);
    for (size_t i = 0; i < weights.size(); ++i) weights[i] = real(int(i % 9) - 4) / 10;
    for (int i = 0; i < inputs; ++i) x[i] = real(i) / inputs;
    real *memory;
    cudaMalloc(&memory, (weights.size() + inputs + outputs) * sizeof(real));
    real *d_x = memory + weights.size(), *d_y = d_x + inputs;
    cudaMemcpy(memory, weights.data(), weights.size() * sizeof(real), cudaMemcpyHostToDevice);
    cudaMemcpy(d_x, x.data(), inputs * sizeof(real), cudaMemcpyHostToDevice);
    for (auto activation : {nn::Activation::Relu, nn::Activation::Sigmoid}) {
        GpuTimer timer;
        nn::dense(memory, d_x, d_y, inputs, dim3(outputs), activation);
        std::cout << "forward: " << timer.elapsed() << " ms\n";
        cudaMemcpy(y.data(), d_y, outputs * sizeof(real), cudaMemcpyDeviceToHost);
        for (real value : y) std::cout << ' ' << value;
        std::cout << " (" << sizeof(real) << " bytes each)\n";
    }
    cudaFree(memory);
}
