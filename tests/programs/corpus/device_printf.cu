// The formats of printf in a kernel, and its order with the host's output.
#include <stdio.h>
#include <assert.h>

__host__ __device__ const char *side() {
#ifdef __CUDA_ARCH__
    return "device";
#else
    return "host";
#endif
}

__global__ void formats(int i, float f, double d, long long big, char c, size_t size, bool flag) {
    assert(flag && i < 0);
    printf("[%5d] [%-5d] [%05d] [%u] [%x] [%#o] [%c] [%%]\n", i, i, i, 7u, 255, 8, c);
    printf("[%f] [%8.2f] [%e] [%g] [%+.1f]\n", f, f, d, d, f);
    printf("[%lld] [%lu] [%10s] [%-8s]\n", big, (unsigned long)size, side(), "left");
}

__global__ void where() {
    if (blockIdx.x == 1 && blockIdx.y == 2 && threadIdx.x == 0)
        printf("thread (%d,%d,%d) of block (%d,%d) in a grid of %d x %d\n", threadIdx.x, threadIdx.y, threadIdx.z,
               blockIdx.x, blockIdx.y, gridDim.x, gridDim.y);
}

int main() {
    size_t limit;
    cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20);
    cudaDeviceGetLimit(&limit, cudaLimitPrintfFifoSize);
    printf("%s first, buffer is large enough: %d\n", side(), limit >= 4 << 20);
    formats<<<1, 1>>>(-42, 3.14159f, 6.02e23, 1LL << 40, 'z', sizeof(long long), true);
    cudaDeviceSynchronize();
    printf("between\n");
    where<<<dim3(2, 3), dim3(2, 2, 2)>>>();
    cudaDeviceSynchronize();
    return 0;
}
