// A 2-D convolution of random data, checked against the CPU and timed with chrono.
#include <algorithm>
#include <cassert>
#include <chrono>
#include <cmath>
#include <iostream>
#include <random>
#include <vector>

using std::cout;
using std::vector;

constexpr int kSize = 64;

__host__ __device__ float blurAt(const float *image, int row, int col) {
  float sum = 0;
  for (int r = row - 1; r <= row + 1; r++)
    for (int c = col - 1; c <= col + 1; c++)
      if (r >= 0 && r < kSize && c >= 0 && c < kSize) sum += image[r * kSize + c];
  return sum / 9;
}

__global__ void blur(const float *in, float *out) {
  const auto row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  out[row * kSize + col] = blurAt(in, row, col);
}

int main() {
  std::mt19937 engine(std::random_device{}());
  std::uniform_real_distribution<float> uniform(-1.0f, 1.0f);
  vector<float> in(kSize * kSize), out(in.size());
  std::generate(in.begin(), in.end(), [&] { return uniform(engine); });
  const size_t bytes = in.size() * sizeof(float);
  float *d_in = nullptr, *d_out = nullptr;
  cudaMalloc(reinterpret_cast<void **>(&d_in), bytes);
  cudaMalloc(reinterpret_cast<void **>(&d_out), bytes);

  auto start = std::chrono::high_resolution_clock::now();
  cudaMemcpy(d_in, in.data(), bytes, cudaMemcpyHostToDevice);
  blur<<<dim3{kSize / 16, kSize / 16}, dim3{16, 16}>>>(d_in, d_out);
  cudaMemcpy(out.data(), d_out, bytes, cudaMemcpyDeviceToHost);
  std::chrono::duration<double, std::milli> elapsed = std::chrono::high_resolution_clock::now() - start;

  for (int i = 0; i < kSize * kSize; i++) assert(std::abs(out[i] - blurAt(in.data(), i / kSize, i % kSize)) < 1e-5f);
  cout << "Time: " << elapsed.count() << " ms\n" << "COMPLETED SUCCESSFULLY\n";
  cudaFree(d_in);
  cudaFree(d_out);
}
