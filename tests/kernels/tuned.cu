// Kernels whose wrong launches are easily taken for right ones, and the other way round.
#include <cuda_fp16.h>
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#ifndef TILE
#define TILE 32
#endif
#ifndef SYNC
#define SYNC 1
#endif

template <class T> __global__ void twice(const T* x, T* y, int n) {
    if (I < n) y[I] = x[I] + x[I];
}

__global__ void twice_unguarded(const float* x, float* y, int n) { y[I] = 2 * x[I]; }

// Right only if the block has TILE threads.
__global__ void twice_by_tiles(const float* x, float* y) {
    int i = blockIdx.x * TILE + threadIdx.x;
    if (threadIdx.x < TILE) y[i] = 2 * x[i];
}

__global__ void axpby(const float* x, float* y, float b, int n) {
    if (I < n) y[I] = x[I] + b * y[I];
}

__global__ void relu_in_place(float* y, int n) {
    if (I < n) y[I] = fmaxf(y[I], 0);
}

__global__ void histogram(const int* x, int* bins, int n) {
    if (I < n) atomicAdd(&bins[x[I]], 1);
}

__global__ void interior(const float* x, float* y, int n) {
    if (I > 0 && I < n - 1) y[I] = x[I - 1] + x[I + 1];
}

// The output starts as zeros, so tiles above the diagonal have nothing to do.
__global__ void lower_triangle(const float* x, float* y, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = I;
    if (blockIdx.x <= blockIdx.y && row < n) y[row * n + col] = col <= row ? x[row * n + col] : 0;
}

__global__ void find_roots(int* parent) {
    if (I) return;
    for (int i = 0; i < 8; i++)
        while (parent[parent[i]] != parent[i]) parent[i] = parent[parent[i]];
}

struct Pair {
    int index;
    float third;
};
__global__ void pairs(Pair* y, int n) {
    if (I < n) y[I] = {int(I), I / 3.f};
}

__global__ void reverse_tiles(const float* x, float* y, int n) {
    __shared__ float tile[64];
    for (int i = I; i < n; i += gridDim.x * 64) {
        tile[threadIdx.x] = x[i];
        if (SYNC) __syncthreads();
        y[i] = tile[63 - threadIdx.x];
        __syncthreads();
    }
}

__global__ void row_sums_in_half(const __half* x, __half* y, int width) {
    __half sum = 0.f;
    for (int k = 0; k < width; k++) sum += x[I * width + k];
    y[I] = sum;
}

template <class T> __global__ void row_sums(const T* x, double* y, int width) {
#ifndef SUM
#define SUM T
#endif
    SUM sum = 0;
    for (int k = 0; k < width; k++) sum += x[I * width + k];
    y[I] = sum;
}
