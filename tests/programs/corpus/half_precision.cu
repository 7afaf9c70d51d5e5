// Halves made on the host, multiplied in pairs on the device, and read on the host.
#include <cstdio>
#include <cuda_fp16.h>

__global__ void haxpy(int pairs, half a, const half *x, half *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < pairs) ((half2 *)y)[i] = __hfma2(__half2half2(a), ((const half2 *)x)[i], ((half2 *)y)[i]);
}

int main() {
    const int n = 256;
    __half x[n], y[n], *dx, *dy;
    for (int i = 0; i < n; i++) {
        x[i] = __float2half(i * 0.1f);
        y[i] = 1.0f;
    }
    cudaMalloc(&dx, sizeof x);
    cudaMalloc(&dy, sizeof y);
    cudaMemcpy(dx, x, sizeof x, cudaMemcpyHostToDevice);
    cudaMemcpy(dy, y, sizeof y, cudaMemcpyHostToDevice);
    haxpy<<<2, 64>>>(n / 2, __float2half(1.5f), dx, dy);
    cudaMemcpy(y, dy, sizeof y, cudaMemcpyDeviceToHost);
    printf("a half has %zu bytes, and 0.1 becomes %.6f\n", sizeof(half), __half2float(x[1]));
    for (int i = 1; i < n; i *= 4) printf("y[%d] = %.4f\n", i, (float)y[i]);
    cudaFree(dx);
    cudaFree(dy);
}
