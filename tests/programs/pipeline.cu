// Chunks in streams. Arguments: pinned, pageable or default; and a number of small launches.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__global__ void wave(float* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = sqrtf(x[i]) + 1;
}

__global__ void step(float* x, int t) { x[threadIdx.x] += t; }

int main(int argc, char** argv) {
    const int chunks = 4, n = 1 << 17, bytes = n * sizeof(float);
    float *host, *device;
    if (strcmp(argv[1], "pageable")) cudaMallocHost(&host, chunks * bytes);
    else host = (float*)malloc(chunks * bytes);
    memset(host, 0, chunks * bytes);
    cudaMalloc(&device, chunks * bytes);
    for (int k = 0; k < chunks; k++) {
        cudaStream_t stream = 0;
        if (strcmp(argv[1], "default")) cudaStreamCreate(&stream);
        cudaMemcpyAsync(device + k * n, host + k * n, bytes, cudaMemcpyHostToDevice, stream);
        wave<<<n / 256, 256, 0, stream>>>(device + k * n);
        cudaMemcpyAsync(host + k * n, device + k * n, bytes, cudaMemcpyDeviceToHost, stream);
    }
    for (int t = 0; t < atoi(argv[2]); t++) step<<<1, 32>>>(device, t);
    cudaDeviceSynchronize();
    printf("%g\n", host[0]);
}
