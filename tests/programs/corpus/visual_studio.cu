
#include "cuda_runtime.h"
#include "device_launch_parameters.h"

#include <stdio.h>

cudaError_t squareWithCuda(int *out, const int *in, unsigned int size);

__global__ void squareKernel(int *out, const int *in)
{
    int i = threadIdx.x;
    out[i] = in[i] * in[i];
}

int main()
{
    const int arraySize = 5;
    const int in[arraySize] = { 3, 5, 7, 11, 13 };
    int out[arraySize] = { 0 };

    cudaError_t cudaStatus = squareWithCuda(out, in, arraySize);
    if (cudaStatus != cudaSuccess) {
        fprintf(stderr, "squareWithCuda failed!");
        return 1;
    }
    printf("squares = {%d,%d,%d,%d,%d}\n", out[0], out[1], out[2], out[3], out[4]);
    return cudaDeviceReset() != cudaSuccess;
}

cudaError_t squareWithCuda(int *out, const int *in, unsigned int size)
{
    int *dev_in = 0;
    int *dev_out = 0;
    cudaError_t cudaStatus;

    cudaStatus = cudaSetDevice(0);
    if (cudaStatus != cudaSuccess) goto Error;
    cudaStatus = cudaMalloc((void**)&dev_out, size * sizeof(int));
    if (cudaStatus != cudaSuccess) goto Error;
    cudaStatus = cudaMalloc((void**)&dev_in, size * sizeof(int));
    if (cudaStatus != cudaSuccess) goto Error;
    cudaStatus = cudaMemcpy(dev_in, in, size * sizeof(int), cudaMemcpyHostToDevice);
    if (cudaStatus != cudaSuccess) goto Error;

    // Visual Studio's formatter puts these spaces in.
    squareKernel << <1, size >> > (dev_out, dev_in);

    cudaStatus = cudaGetLastError();
    if (cudaStatus != cudaSuccess) goto Error;
    cudaStatus = cudaDeviceSynchronize();
    if (cudaStatus != cudaSuccess) goto Error;
    cudaStatus = cudaMemcpy(out, dev_out, size * sizeof(int), cudaMemcpyDeviceToHost);

Error:
    cudaFree(dev_out);
    cudaFree(dev_in);
    return cudaStatus;
}
