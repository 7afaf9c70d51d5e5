// Two files, each with a private kernel and constant of the same name, and a kernel launched across files.
#include <stdio.h>
#include "shared.cuh"

static __constant__ int amount = 3;
static __global__ void change(int *x) { x[globalIndex()] += amount; }

int main() {
    int *x, h[8];
    cudaMalloc(&x, sizeof h);
    iota<<<2, 4>>>(x);
    change<<<2, 4>>>(x);
    multiplyBy(x, 10);
    change<<<2, 4>>>(x);
    clampTo<int><<<2, 4>>>(x, 90);
    cudaMemcpy(h, x, sizeof h, cudaMemcpyDeviceToHost);
    for (int value : h) printf("%d\n", value);
    cudaFree(x);
}
