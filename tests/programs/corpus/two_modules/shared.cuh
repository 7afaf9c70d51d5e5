#pragma once

__device__ inline int globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }
template <typename T> __global__ void clampTo(T *x, T top) { x[globalIndex()] = min(x[globalIndex()], top); }
__global__ void iota(int *x);
void multiplyBy(int *x, int factor);
