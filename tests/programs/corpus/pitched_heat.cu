/* Heat diffusion on a plate in pitched memory. */
#include <stdio.h>
#define W 50
#define H 30

__device__ __forceinline__ float *row(float *base, size_t pitch, int y) { return (float *)((char *)base + y * pitch); }

__global__ void step(float *from, float *to, size_t pitch) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= W - 1 || y >= H - 1) return;
    row(to, pitch, y)[x] = 0.25f * (row(from, pitch, y - 1)[x] + row(from, pitch, y + 1)[x] +
                                    row(from, pitch, y)[x - 1] + row(from, pitch, y)[x + 1]);
}

int main() {
    float top[W], corner[4][6], *a, *b;
    size_t pitch;
    for (int x = 0; x < W; x++) top[x] = 100.f;
    cudaMallocPitch((void **)&a, &pitch, W * sizeof(float), H);
    cudaMallocPitch(&b, &pitch, W * sizeof(float), H);
    printf("GPU pitch: %zu\nRows are padded: %d\n", pitch, pitch > W * sizeof(float));
    cudaMemset2D(a, pitch, 0, W * sizeof(float), H);
    cudaMemcpy2D(a, pitch, top, sizeof top, sizeof top, 1, cudaMemcpyHostToDevice);
    cudaMemcpy2D(b, pitch, a, pitch, W * sizeof(float), H, cudaMemcpyDeviceToDevice);
    for (int t = 0; t < 12; t++) {
        step<<<dim3(4, 2), dim3(16, 16)>>>(a, b, pitch);
        float *swap = a; a = b; b = swap;
    }
    cudaMemcpy2D(corner, sizeof corner[0], a, pitch, sizeof corner[0], 4, cudaMemcpyDeviceToHost);
    for (int y = 0; y < 4; y++, puts(""))
        for (int x = 0; x < 6; x++) printf("%9.3f", corner[y][x]);
    cudaFree(a);
    cudaFree(b);
}
