#include <stdio.h>

__device__ __managed__ int squares[100];
__managed__ int offset = 5;
__managed__ float mean;

__global__ void fill() {
    squares[threadIdx.x] = threadIdx.x * threadIdx.x + offset;
    atomicAdd(&mean, squares[threadIdx.x] / 100.0f);
}

__global__ void clear(int *p) { p[threadIdx.x] = 0; }

int main() {
    printf("offset starts at %d\n", offset);
    offset += 2;
    fill<<< 1, 100 >>>();
    clear<<< 1, 2 >>>(squares + 1);
    cudaDeviceSynchronize();
    for (int i = 0; i < 5; i++) printf("%d: %d\n", i, squares[i]);
    printf("mean %.2f\n", mean);
    return 0;
}
