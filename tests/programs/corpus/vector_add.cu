/* Vector addition, with every call checked. */
#include <stdio.h>
#include <stdlib.h>
#include <math.h>
#include <cuda_runtime.h>

#define CHECK(call)                                                        \
{                                                                          \
    const cudaError_t status = call;                                       \
    if (status != cudaSuccess) {                                           \
        fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
        exit(EXIT_FAILURE);                                                \
    }                                                                      \
}

__global__ void vecAddKernel(const float *A, const float *B, float *C, int n)
{
    int i = blockDim.x * blockIdx.x + threadIdx.x;
    if (i < n) C[i] = A[i] + B[i];
}

void vecAdd(float *A_h, float *B_h, float *C_h, int n)
{
    size_t size = n * sizeof(float);
    float *A_d = NULL, *B_d = NULL, *C_d = NULL;
    CHECK(cudaMalloc((void **)&A_d, size));
    CHECK(cudaMalloc((void **)&B_d, size));
    CHECK(cudaMalloc((void **)&C_d, size));
    CHECK(cudaMemcpy(A_d, A_h, size, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(B_d, B_h, size, cudaMemcpyHostToDevice));
    vecAddKernel<<<ceil(n / 256.0), 256>>>(A_d, B_d, C_d, n);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(C_h, C_d, size, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(A_d));
    CHECK(cudaFree(B_d));
    CHECK(cudaFree(C_d));
}

int main(void)
{
    int n = 50000;
    float *A = (float *)malloc(n * sizeof(float));
    float *B = (float *)malloc(n * sizeof(float));
    float *C = (float *)malloc(n * sizeof(float));
    for (int i = 0; i < n; ++i) {
        A[i] = rand() / (float)RAND_MAX;
        B[i] = rand() / (float)RAND_MAX;
    }
    printf("Adding two vectors of %d elements\n", n);
    vecAdd(A, B, C, n);
    for (int i = 0; i < n; ++i)
        if (fabs(A[i] + B[i] - C[i]) > 1e-5) {
            printf("Wrong at element %d\n", i);
            exit(EXIT_FAILURE);
        }
    printf("Test PASSED\n");
    free(A); free(B); free(C);
    return 0;
}
