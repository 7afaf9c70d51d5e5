#include <scale.h>

static __global__ void apply(float *x, int n, Line line) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n) x[i] = line.slope * x[i] + line.intercept;
}

extern "C" void scale(float *x, int n, Line line) { apply<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(x, n, line); }
