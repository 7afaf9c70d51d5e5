// cublasSgemm and its handle, on a kernel of our own. Courses compare their matmuls with it.
// It is compiled with the file that includes it, so it runs and is checked like any other kernel.
#pragma once

#include <cuda_runtime.h>

#define CUBLAS_API_H_
#define CUBLAS_V2_H_

#define GPULAB_CUBLAS_STATUSES(X)                                                       \
    X(SUCCESS, 0, "success")                                                            \
    X(NOT_INITIALIZED, 1, "the library was not initialized")                            \
    X(ALLOC_FAILED, 3, "the resource allocation failed")                                \
    X(INVALID_VALUE, 7, "an unsupported value or parameter was passed to the function") \
    X(ARCH_MISMATCH, 8, "the device's architecture lacks a feature")                    \
    X(MAPPING_ERROR, 11, "an access to GPU memory failed")                              \
    X(EXECUTION_FAILED, 13, "the function failed to launch on the GPU")                 \
    X(INTERNAL_ERROR, 14, "an internal operation failed")                               \
    X(NOT_SUPPORTED, 15, "the requested functionality is not supported")                \
    X(LICENSE_ERROR, 16, "the licence could not be checked")

typedef enum {
#define GPULAB_STATUS(name, code, text) CUBLAS_STATUS_##name = code,
    GPULAB_CUBLAS_STATUSES(GPULAB_STATUS)
#undef GPULAB_STATUS
} cublasStatus_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C } cublasOperation_t;
typedef enum {
    CUBLAS_DEFAULT_MATH,
    CUBLAS_TENSOR_OP_MATH,
    CUBLAS_PEDANTIC_MATH,
    CUBLAS_TF32_TENSOR_OP_MATH,
} cublasMath_t;
typedef struct cublasContext { cudaStream_t stream; }* cublasHandle_t;

#ifndef __CUDACC__
#error "gpulab's cublas_v2.h holds a kernel, so include it from a .cu file (or build with -x cu)"
#endif

inline const char* cublasGetStatusName(cublasStatus_t status) {
#define GPULAB_STATUS(name, code, text) \
    if (status == code) return "CUBLAS_STATUS_" #name;
    GPULAB_CUBLAS_STATUSES(GPULAB_STATUS)
#undef GPULAB_STATUS
    return "<unknown>";
}
inline const char* cublasGetStatusString(cublasStatus_t status) {
#define GPULAB_STATUS(name, code, text) \
    if (status == code) return text;
    GPULAB_CUBLAS_STATUSES(GPULAB_STATUS)
#undef GPULAB_STATUS
    return "<unknown>";
}

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
    return *handle = new cublasContext{}, CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    return delete handle, CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    return handle->stream = stream, CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
    return *stream = handle->stream, CUBLAS_STATUS_SUCCESS;
}
// Every mode allows plain float32, which is what the kernel uses.
inline cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) {
    return CUBLAS_STATUS_SUCCESS;
}

// A matrix is stored by columns, so a column is a row of a 2-D copy.
inline cublasStatus_t cublasSetMatrix(int rows, int cols, int size, const void* from, int from_ld,
                                      void* to, int to_ld) {
    size_t bytes = size;
    cudaError_t error = cudaMemcpy2D(to, to_ld * bytes, from, from_ld * bytes, rows * bytes, cols,
                                     cudaMemcpyDefault);
    return error ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetVector(int count, int size, const void* from, int from_step,
                                      void* to, int to_step) {
    return cublasSetMatrix(1, count, size, from, from_step, to, to_step);
}
#define cublasGetMatrix cublasSetMatrix
#define cublasGetVector cublasSetVector

// The user's macros, such as N or TILE, come before this file or after it. So its names are long.
namespace gpulab::cublas {

constexpr int tile_side = 64, tile_depth = 16, per_thread = 4;
constexpr int threads_per_side = tile_side / per_thread;

// An operand as (side, depth), whichever way it is stored.
struct Operand {
    const float* data;
    int side, leading;
    bool is_depth_contiguous;

    __device__ void load(float (*tile)[tile_side + 4], int first, int first_depth,
                         int depth) const {
        int thread = threadIdx.y * threads_per_side + threadIdx.x;
        for (int item = thread; item < tile_side * tile_depth;
             item += threads_per_side * threads_per_side) {
            // Neighbouring threads take neighbouring addresses.
            int along = is_depth_contiguous ? item / tile_depth : item % tile_side;
            int deep = is_depth_contiguous ? item % tile_depth : item / tile_side;
            size_t at_side = first + along, at_depth = first_depth + deep;
            size_t index =
                is_depth_contiguous ? at_side * leading + at_depth : at_depth * leading + at_side;
            tile[deep][along] = at_side < side && at_depth < depth ? data[index] : 0;
        }
    }
};

// Each block makes a tile of the result, and each thread 4 x 4 of that, in registers.
template <class = void>
__global__ void sgemm(Operand left, Operand right, int depth, float alpha, float beta,
                      float* result, int leading) {
    __shared__ float left_tile[tile_depth][tile_side + 4], right_tile[tile_depth][tile_side + 4];
    int first_row = blockIdx.x * tile_side, first_col = blockIdx.y * tile_side;
    float sums[per_thread][per_thread] = {};
    for (int first_depth = 0; first_depth < depth; first_depth += tile_depth) {
        left.load(left_tile, first_row, first_depth, depth);
        right.load(right_tile, first_col, first_depth, depth);
        __syncthreads();  // below, each thread reads what others loaded
        for (int deep = 0; deep < tile_depth; deep++)
            for (int down = 0; down < per_thread; down++)
                for (int across = 0; across < per_thread; across++)
                    sums[down][across] += left_tile[deep][down * threads_per_side + threadIdx.x] *
                                          right_tile[deep][across * threads_per_side + threadIdx.y];
        __syncthreads();  // before the tiles are overwritten
    }
    for (int down = 0; down < per_thread; down++)
        for (int across = 0; across < per_thread; across++) {
            int row = first_row + down * threads_per_side + threadIdx.x;
            int col = first_col + across * threads_per_side + threadIdx.y;
            if (row >= left.side || col >= right.side) continue;
            float* element = result + size_t(col) * leading + row;
            *element = alpha * sums[down][across] + (beta == 0 ? 0 : beta * *element);
        }
}

}  // namespace gpulab::cublas

// result = alpha * op(left) * op(right) + beta * result, with every matrix stored by columns.
template <class = void>
cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t left_op,
                           cublasOperation_t right_op, int rows, int cols, int depth,
                           const float* alpha, const float* left, int left_ld, const float* right,
                           int right_ld, const float* beta, float* result, int result_ld) {
    using namespace gpulab::cublas;
    if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
    bool is_left_transposed = left_op != CUBLAS_OP_N, is_right_transposed = right_op != CUBLAS_OP_N;
    // BLAS names a bad argument by its position, without the handle.
    int bad_argument = rows < 0                                          ? 3
                       : cols < 0                                        ? 4
                       : depth < 0                                       ? 5
                       : left_ld < (is_left_transposed ? depth : rows)   ? 8
                       : right_ld < (is_right_transposed ? cols : depth) ? 10
                       : result_ld < rows                                ? 13
                                                                         : 0;
    if (bad_argument) {
        printf(" ** On entry to SGEMM  parameter number %d had an illegal value\n", bad_argument);
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (rows == 0 || cols == 0) return CUBLAS_STATUS_SUCCESS;
    dim3 grid((rows + tile_side - 1) / tile_side, (cols + tile_side - 1) / tile_side);
    sgemm<<<grid, dim3(threads_per_side, threads_per_side), 0, handle->stream>>>(
        Operand{left, rows, left_ld, is_left_transposed},
        Operand{right, cols, right_ld, !is_right_transposed}, *alpha == 0 ? 0 : depth, *alpha,
        *beta, result, result_ld);
    return CUBLAS_STATUS_SUCCESS;
}
