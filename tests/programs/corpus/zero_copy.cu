// Kernels that work on the host's memory: mapped, and registered.
#include <stdio.h>
#include <stdlib.h>

__global__ void hypotenuse(const float *a, const float *b, float *c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = hypotf(a[i], b[i]);
}

int main() {
    const int n = 1000;
    float *a, *c, *d_a, *d_b, *d_c;
    cudaSetDeviceFlags(cudaDeviceMapHost);
    cudaHostAlloc((void **)&a, n * sizeof(float), cudaHostAllocMapped | cudaHostAllocWriteCombined);
    cudaHostAlloc((void **)&c, n * sizeof(float), cudaHostAllocMapped);
    float *b = (float *)malloc(n * sizeof(float));
    for (int i = 0; i < n; i++) { a[i] = 0.3f * i; b[i] = 0.4f * i; }
    printf("register: %s\n", cudaGetErrorString(cudaHostRegister(b, n * sizeof(float), cudaHostRegisterMapped)));
    cudaHostGetDevicePointer((void **)&d_a, (void *)a, 0);
    cudaHostGetDevicePointer(&d_b, b, 0);
    cudaHostGetDevicePointer(&d_c, c, 0);
    hypotenuse<<<4, 256>>>(d_a, d_b, d_c, n);
    cudaDeviceSynchronize();
    printf("%.3f %.3f\n", c[1], c[n - 1]);

    hypotenuse<<<4, 256>>>(c, c, d_b, n);  // with unified addressing, a pinned pointer needs no translation
    cudaDeviceSynchronize();
    printf("%.3f %.3f\n", b[1], b[n - 1]);
    cudaHostUnregister(b);
    free(b);
    cudaFreeHost(a);
    cudaFreeHost(c);
}
