// Keeps the primes, in order, with ballots; the last block to finish adds up the counts.
#include <stdio.h>
#define FULL_MASK 0xffffffff

__device__ unsigned int finished = 0;

__device__ bool isPrime(int n) {
    for (int d = 2; d * d <= n; d++)
        if (n % d == 0) return false;
    return n > 1;
}

__global__ void primes(int *found, int *counts, int *total) {
    int n = blockIdx.x * 32 + threadIdx.x;
    bool prime = isPrime(n);
    unsigned votes = __ballot_sync(FULL_MASK, prime);
    if (prime) found[blockIdx.x * 32 + __popc(votes & ((1u << threadIdx.x) - 1))] = n;
    if (threadIdx.x == 0) {
        counts[blockIdx.x] = __popc(votes);
        __threadfence();
        if (atomicInc(&finished, gridDim.x) == gridDim.x - 1) {
            __threadfence();
            *total = 0;
            for (int b = 0; b < gridDim.x; b++) *total += ((volatile int *)counts)[b];
        }
    }
}

int main() {
    int *found, *counts, *total;
    cudaMallocManaged(&found, 128 * sizeof(int));
    cudaMallocManaged(&counts, 4 * sizeof(int));
    cudaMallocManaged(&total, sizeof(int));
    primes<<<4, 32>>>(found, counts, total);
    cudaDeviceSynchronize();
    for (int b = 0; b < 4; b++) {
        for (int i = 0; i < counts[b]; i++) printf("%4d", found[b * 32 + i]);
        printf("\n");
    }
    printf("%d primes\n", *total);
    cudaFree(found); cudaFree(counts); cudaFree(total);
}
