// The first program of every course: the host and one warp say hello.
#include <stdio.h>

__global__ void helloFromGPU(void)
{
    printf("Hello World from thread %d of block %d!\n", threadIdx.x, blockIdx.x);
}

int main(void)
{
    printf("Hello World from the CPU!\n");
    helloFromGPU <<<1, 6>>>();
    cudaDeviceSynchronize();
    printf("Goodbye from the CPU!\n");
    cudaDeviceReset();
}
