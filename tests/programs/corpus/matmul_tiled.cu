// Tiled matrix multiplication of ragged sizes, against the CPU, timed with gettimeofday.
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <cuda.h>

#define TILE_WIDTH 16

double cpuSecond() {
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec + now.tv_usec * 1.e-6;
}

__global__ void matMul(float *A, float *B, float *C, int m, int k, int n) {
    __shared__ float As[TILE_WIDTH][TILE_WIDTH];
    __shared__ float Bs[TILE_WIDTH][TILE_WIDTH];
    int tx = threadIdx.x, ty = threadIdx.y;
    int Row = blockIdx.y * TILE_WIDTH + ty, Col = blockIdx.x * TILE_WIDTH + tx;
    float sum = 0;
    for (int ph = 0; ph < ceil(k / (float)TILE_WIDTH); ++ph) {
        As[ty][tx] = (Row < m && ph * TILE_WIDTH + tx < k) ? A[Row * k + ph * TILE_WIDTH + tx] : 0.0;
        Bs[ty][tx] = (Col < n && ph * TILE_WIDTH + ty < k) ? B[(ph * TILE_WIDTH + ty) * n + Col] : 0.0;
        __syncthreads();
        for (int i = 0; i < TILE_WIDTH; ++i) sum += As[ty][i] * Bs[i][tx];
        __syncthreads();
    }
    if (Row < m && Col < n) C[Row * n + Col] = sum;
}

int main(int argc, char const *argv[]) {
    int m, k, n;
    printf("please type in m, k and n\n");
    if (scanf("%d %d %d", &m, &k, &n) != 3) return 1;
    float *a, *b, *c, *da, *db, *dc;
    cudaMallocHost((void **)&a, sizeof(float) * m * k);
    cudaMallocHost((void **)&b, sizeof(float) * k * n);
    cudaMallocHost((void **)&c, sizeof(float) * m * n);
    for (int i = 0; i < m * k; i++) a[i] = (i % 13) * 0.1f;
    for (int i = 0; i < k * n; i++) b[i] = (i % 7) * 0.3f - 0.5f;
    cudaMalloc((void **)&da, sizeof(float) * m * k);
    cudaMalloc((void **)&db, sizeof(float) * k * n);
    cudaMalloc((void **)&dc, sizeof(float) * m * n);
    cudaMemcpy(da, a, sizeof(float) * m * k, cudaMemcpyHostToDevice);
    cudaMemcpy(db, b, sizeof(float) * k * n, cudaMemcpyHostToDevice);

    dim3 dimGrid((n - 1) / TILE_WIDTH + 1, (m - 1) / TILE_WIDTH + 1, 1), dimBlock(TILE_WIDTH, TILE_WIDTH, 1);
    double start = cpuSecond();
    matMul<<<dimGrid, dimBlock>>>(da, db, dc, m, k, n);
    cudaMemcpy(c, dc, sizeof(float) * m * n, cudaMemcpyDeviceToHost);
    printf("Elapsed: %f seconds\n", cpuSecond() - start);

    int wrong = 0;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int h = 0; h < k; h++) sum += a[i * k + h] * b[h * n + j];
            wrong += fabs(sum - c[i * n + j]) > 1e-3;
        }
    printf("grid (%d, %d), first %.4f, last %.4f, %d wrong\n", dimGrid.x, dimGrid.y, c[0], c[m * n - 1], wrong);
    cudaFree(da); cudaFree(db); cudaFree(dc);
    cudaFreeHost(a); cudaFreeHost(b); cudaFreeHost(c);
    return wrong != 0;
}
