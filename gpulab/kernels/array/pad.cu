// Copies a matrix into longer rows that are aligned, so that they can be read N elements at a time.
// Launch: one thread per N elements of `out`. N divides its `width`.
#include "numbers.cuh"
#include "aligned_vector.cuh"

template <class T, int N>
__global__ void pad_rows(const T* in, long long stride, int length, T* out, int width,
                         size_t size) {
    size_t i = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * N;
    if (i >= size) return;
    long long row = i / width;
    int col = i - row * width;
    AlignedVector<T, N> values = {};  // the zeros after a row add nothing to a product
#pragma unroll
    for (int n = 0; n < N; n++)
        if (col + n < length) values.at[n] = in[row * stride + col + n];
    vector_at<N>(out + i) = values;
}
