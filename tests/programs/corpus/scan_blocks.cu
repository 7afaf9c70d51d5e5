// An inclusive scan of any length: scan the blocks, scan their sums, add them back.
#include <cstdio>
#include <cstdint>
#include <cinttypes>
#define SECTION 64

__global__ void scanBlocks(int64_t *data, int64_t *sums, size_t n) {
    __shared__ int64_t XY[SECTION];
    size_t i = blockIdx.x * SECTION + threadIdx.x;
    XY[threadIdx.x] = i < n ? data[i] : 0;
    for (uint32_t stride = 1; stride < SECTION; stride *= 2) {
        __syncthreads();
        int64_t left = threadIdx.x >= stride ? XY[threadIdx.x - stride] : 0;
        __syncthreads();
        XY[threadIdx.x] += left;
    }
    if (i < n) data[i] = XY[threadIdx.x];
    if (threadIdx.x == SECTION - 1) sums[blockIdx.x] = XY[threadIdx.x];
}

__global__ void addSums(int64_t *data, const int64_t *sums, size_t n) {
    size_t i = blockIdx.x * SECTION + threadIdx.x;
    if (blockIdx.x > 0 && i < n) data[i] += sums[blockIdx.x - 1];
}

void scan(int64_t *data, size_t n) {
    size_t blocks = (n + SECTION - 1) / SECTION;
    int64_t *sums;
    cudaMalloc(&sums, blocks * sizeof *sums);
    scanBlocks<<<blocks, SECTION>>>(data, sums, n);
    if (blocks > 1) {
        scan(sums, blocks);
        addSums<<<blocks, SECTION>>>(data, sums, n);
    }
    cudaFree(sums);
}

int main() {
    const size_t n = 5000;
    static int64_t h[n];
    int64_t *d;
    for (size_t i = 0; i < n; i++) h[i] = i * i;
    cudaMalloc(&d, sizeof h);
    cudaMemcpy(d, h, sizeof h, cudaMemcpyDefault);
    scan(d, n);
    cudaMemcpy(h, d, sizeof h, cudaMemcpyDefault);
    std::printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", h[3], h[SECTION], h[n - 1]);
    cudaFree(d);
}
