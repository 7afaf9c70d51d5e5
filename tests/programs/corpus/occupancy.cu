// Lets the runtime choose a block size, and reads and sets a kernel's attributes.
#include <stdio.h>

__global__ void square(unsigned *x, int n) {
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    if (i < n) x[i] = i * i;
}

__global__ void __launch_bounds__(128, 2) reverse(unsigned *x) {
    __shared__ unsigned s[128];
    s[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = s[127 - threadIdx.x];
}

__global__ void roomy(unsigned *x, int last) {
    extern __shared__ unsigned big[];
    big[last - threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = big[last - (threadIdx.x ^ 1)];
}

int main() {
    const int n = 3000, bytes = 60 * 1024;
    int minGrid, block, active;
    unsigned *x, h[2];
    cudaMalloc(&x, n * sizeof(unsigned));
    cudaOccupancyMaxPotentialBlockSize(&minGrid, &block, square, 0, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&active, square, block, 0);
    printf("GPU suggestion: %d blocks of %d, %d active\n", minGrid, block, active);
    printf("usable: %d\n", block % 32 == 0 && minGrid > 0 && active > 0);
    square<<<(n + block - 1) / block, block>>>(x, n);

    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, reverse);
    printf("reverse: at most %d threads, %zu shared bytes\n", attributes.maxThreadsPerBlock, attributes.sharedSizeBytes);
    printf("GPU registers: %d\n", attributes.numRegs);
    cudaFuncSetCacheConfig(reverse, cudaFuncCachePreferL1);
    reverse<<<1, 128>>>(x);

    cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    cudaFuncSetAttribute(roomy, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared);
    roomy<<<1, 64, bytes>>>(x, bytes / 4 - 1);
    cudaMemcpy(h, x, sizeof h, cudaMemcpyDeviceToHost);
    printf("%u %u: %s\n", h[0], h[1], cudaGetErrorString(cudaGetLastError()));
    cudaFree(x);
}
