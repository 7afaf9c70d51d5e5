#include "shared.cuh"

static __constant__ int amount;
static __global__ void change(int *x) { x[globalIndex()] *= amount; }
__global__ void iota(int *x) { x[globalIndex()] = globalIndex(); }

void multiplyBy(int *x, int factor) {
    cudaMemcpyToSymbol(amount, &factor, sizeof(int));
    change<<<2, 4>>>(x);
    clampTo<<<2, 4>>>(x, 1000);
}
