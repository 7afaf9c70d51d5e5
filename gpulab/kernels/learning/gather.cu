// Copies the rows of a minibatch together, so that a matrix product can read them.
// Launch: one thread per element of the batch.
#include "batch.cuh"

template <class T>
__global__ void gather(const T* data, Batch batch, T* out, int rows, int cols, int out_stride) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = i / cols, col = i % cols;
    if (row < rows) out[row * out_stride + col] = data[batch.row(row) * cols + col];
}
