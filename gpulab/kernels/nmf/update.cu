// Lee and Seung's update of a factor: next = factor * numerator / (a b), element by element.
//   for W:  numerator = X H',  a b = W (H H')
//   for H:  numerator = W'X,   a b = (W'W) H
// The denominators never leave the registers. Other blocks still read `factor`, so `next` is
// another array.
// Launch: block THREADS, one block per tile of the factor. N elements move at once, so all rows
// must be aligned to that.
#include "../matmul/gemm.cu"
#include "progress.cuh"

template <class T, int N>
__global__ void __launch_bounds__(THREADS)
    update_factor(Matrix<T, true, N> a, Matrix<T, false, N> b, int rank,
                  const T* __restrict__ factor, const T* __restrict__ numerator,
                  int numerator_stride, T* __restrict__ next, const Progress* progress) {
    if (progress->is_done) return;
    int rows = a.extent, cols = b.extent;
    unsigned tiles_n = (cols - 1) / BN + 1;
    int top = blockIdx.x / tiles_n * BM, left = blockIdx.x % tiles_n * BN;
    T denominators[TM][TN] = {};
    mainloop(a, b, top, left, 0, rank, denominators);

    // All loads come first, so that they travel together. Between divisions, each would be waited
    // for in turn.
    AlignedVector<T, N> factors[TM][TN / N], numerators[TM][TN / N];
#pragma unroll
    for (int i = 0; i < TM; i++)
#pragma unroll
        for (int j = 0; j < TN; j += N) {
            size_t y = min(top + row_in_tile(i), rows - 1),
                   x = min(left + col_in_tile(j), cols - N);  // past the edge, any will do
            factors[i][j / N] = vector_at<N>(factor + y * cols + x);
            numerators[i][j / N] = vector_at<N>(numerator + y * numerator_stride + x);
        }

#pragma unroll
    for (int i = 0; i < TM; i++)
#pragma unroll
        for (int j = 0; j < TN; j += N) {
            int y = top + row_in_tile(i), x = left + col_in_tile(j);
            if (y >= rows || x >= cols) continue;
            AlignedVector<T, N> values;
#pragma unroll
            for (int n = 0; n < N; n++) {
                // A row of zeros in X leads to 0 / 0. And of two tiny numbers, only the ratio is
                // safe.
                T ratio = denominators[i][j + n] == 0
                              ? 0
                              : factors[i][j / N].at[n] / denominators[i][j + n];
                values.at[n] = ratio * numerators[i][j / N].at[n];
            }
            vector_at<N>(next + size_t(y) * cols + x) = values;
        }
}
