// A naive row-major product against cuBLAS, which computes its transpose in column-major order.
#include <stdio.h>
#include <stdlib.h>
#include <cuda_runtime.h>
#include <cublas_v2.h>

#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

__global__ void sgemm_naive(int M, int N, int K, const float *A, const float *B, float *C) {
  const uint col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < M && col < N) {
    float sum = 0.0;
    for (int i = 0; i < K; ++i) sum += A[row * K + i] * B[i * N + col];
    C[row * N + col] = sum;
  }
}

int main() {
  const int M = 45, N = 70, K = 33;
  static float A[M * K], B[K * N], mine[M * N], theirs[M * N];
  for (int i = 0; i < M * K; i++) A[i] = (i % 11) / 7.f;
  for (int i = 0; i < K * N; i++) B[i] = (i % 17) / 9.f;
  float *dA, *dB, *dC, *dRef, alpha = 1.f, beta = 0.f;
  cudaMalloc(&dA, sizeof A); cudaMalloc(&dB, sizeof B); cudaMalloc(&dC, sizeof mine); cudaMalloc(&dRef, sizeof mine);
  cudaMemcpy(dA, A, sizeof A, cudaMemcpyHostToDevice);
  cudaMemcpy(dB, B, sizeof B, cudaMemcpyHostToDevice);

  cublasHandle_t handle;
  if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) return EXIT_FAILURE;
  cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH);
  cublasStatus_t status = cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, M, K, &alpha, dB, N, dA, K, &beta, dRef, N);
  sgemm_naive<<<dim3(CEIL_DIV(N, 16), CEIL_DIV(M, 16)), dim3(16, 16)>>>(M, N, K, dA, dB, dC);
  cudaMemcpy(mine, dC, sizeof mine, cudaMemcpyDeviceToHost);
  cudaMemcpy(theirs, dRef, sizeof mine, cudaMemcpyDeviceToHost);
  int different = 0;
  for (int i = 0; i < M * N; i++) different += !(fabsf(mine[i] - theirs[i]) < 1e-3f);
  printf("status %d, %d differ, corners %.4f %.4f\n", status, different, theirs[0], theirs[M * N - 1]);
  cublasDestroy(handle);
  cudaFree(dA); cudaFree(dB); cudaFree(dC); cudaFree(dRef);
}
