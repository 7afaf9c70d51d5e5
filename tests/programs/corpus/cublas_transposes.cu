/* cublasSgemm on parts of larger matrices, with each pair of transposes, in a stream. */
#include <stdio.h>
#include "cublas_v2.h"
#define LD 8
#define IDX2C(i, j, ld) (((j) * (ld)) + (i))

int main(void) {
    const int m = 3, n = 4, k = 5;
    float a[LD * LD], b[LD * LD], c[LD * LD], *d_a, *d_b, *d_c, alpha = 0.5f, beta = 2.0f;
    for (int j = 0; j < LD; j++)
        for (int i = 0; i < LD; i++) {
            a[IDX2C(i, j, LD)] = i + 0.1f * j;
            b[IDX2C(i, j, LD)] = 1 + 0.5f * i * i + j;
        }
    cudaMalloc((void **)&d_a, sizeof a);
    cudaMalloc((void **)&d_b, sizeof b);
    cudaMalloc((void **)&d_c, sizeof c);
    cublasHandle_t handle;
    cudaStream_t stream;
    cublasCreate(&handle);
    cudaStreamCreate(&stream);
    cublasSetStream(handle, stream);
    cublasSetMatrix(LD, LD, sizeof(float), a, LD, d_a, LD);
    cublasSetVector(LD * LD, sizeof(float), b, 1, d_b, 1);
    for (int t = 0; t < 4; t++) {
        cublasOperation_t ta = t & 1 ? CUBLAS_OP_T : CUBLAS_OP_N, tb = t & 2 ? CUBLAS_OP_T : CUBLAS_OP_N;
        cudaMemcpyAsync(d_c, d_a, sizeof c, cudaMemcpyDeviceToDevice, stream);
        cublasSgemm(handle, ta, tb, m, n, k, &alpha, d_a + 1, LD, d_b, LD, &beta, d_c, LD);
        cudaStreamSynchronize(stream);
        cublasGetMatrix(LD, LD, sizeof(float), d_c, LD, c, LD);
        printf("%c%c: %8.3f %8.3f, outside %5.2f\n", "NT"[t & 1], "NT"[t >> 1], c[0], c[IDX2C(m - 1, n - 1, LD)], c[IDX2C(m, 1, LD)]);
    }
    cublasDestroy(handle);
    cudaStreamDestroy(stream);
    cudaFree(d_a); cudaFree(d_b); cudaFree(d_c);
    return 0;
}
