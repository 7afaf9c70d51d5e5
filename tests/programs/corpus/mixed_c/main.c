/* A C program that calls CUDA through a wrapper. `new` and the uncast malloc are not C++. */
#include <stdio.h>
#include <stdlib.h>
#include <cuda_runtime_api.h>
#include "scale.h"

int main(void) {
    int n = 300;
    float *new = malloc(n * sizeof *new), *on_device;
    for (int i = 0; i < n; i++) new[i] = i / 8.0f;
    cudaMalloc((void **)&on_device, n * sizeof(float));
    cudaMemcpy(on_device, new, n * sizeof(float), cudaMemcpyHostToDevice);
    scale(on_device, n, (struct Line){.slope = FACTOR, .intercept = 1});
    enum cudaError status = cudaMemcpy(new, on_device, n * sizeof(float), cudaMemcpyDeviceToHost);
    printf("%s: %g %g\n", cudaGetErrorString(status), new[1], new[n - 1]);
    cudaFree(on_device);
    free(new);
    return 0;
}
