// A kernel fails in the way that the argument names, and later calls keep failing.
#include <assert.h>
#include "misuse.h"

__global__ void store(int *p) { *p = 1; }
__global__ void insist(int value) { assert(value > 0); }
__global__ void trap() { __trap(); }

int main(int argc, char **argv) {
    int *d, *other, h = 0, count;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaDeviceProp properties;
    cudaMalloc(&d, 64);
    cudaStreamCreate(&stream);
    cudaEventCreate(&event);
    if (!strcmp(argv[1], "null")) store<<<1, 1>>>(NULL);
    if (!strcmp(argv[1], "far")) store<<<1, 1>>>(d + (1LL << 34));
    if (!strcmp(argv[1], "misaligned")) store<<<1, 1>>>((int *)((char *)d + 1));
    if (!strcmp(argv[1], "assert")) insist<<<1, 1>>>(0);
    if (!strcmp(argv[1], "trap")) trap<<<1, 1>>>();
    SHOW(cudaPeekAtLastError());
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMalloc(&other, 4));
    SHOW_LAUNCH(store<<<1, 1>>>(d));
    SHOW(cudaStreamSynchronize(stream));
    SHOW(cudaEventRecord(event));
    SHOW(cudaGetDeviceCount(&count));
    SHOW(cudaGetDevice(&count));
    SHOW(cudaGetDeviceProperties(&properties, 0));
    SHOW(cudaFree(d));
    SHOW(cudaDeviceReset());
    SHOW(cudaMalloc(&other, 4));
    SHOW(cudaDeviceSynchronize());
}
