// Lee and Seung's update of a factor: next = factor * numerator / (a b), element by element.
//   for W:  numerator = X H',  a b = W (H H')
//   for H:  numerator = W'X,   a b = (W'W) H
// The denominators never leave the registers. Other blocks still read `factor`, so `next` is another array.
// Launch: block THREADS, one block per tile of the factor.
#include "../matmul/gemm.cu"
#include "progress.cuh"

template <class T>
__global__ void __launch_bounds__(THREADS) rescale(Matrix<T, true, 1> a, Matrix<T, false, 1> b, int rank,
                                                   const T* __restrict__ factor, const T* __restrict__ numerator,
                                                   int numerator_stride, T* __restrict__ next, const Progress* progress) {
    if (progress->is_done) return;
    int rows = a.lines, cols = b.lines;
    unsigned tiles_across = (cols - 1) / TILE_COLS + 1;
    int top = blockIdx.x / tiles_across * TILE_ROWS, left = blockIdx.x % tiles_across * TILE_COLS;
    T denominators[THREAD_ROWS][THREAD_COLS] = {};
    multiply_tiles(a, b, top, left, 0, rank, denominators);

#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i++)
#pragma unroll
        for (int j = 0; j < THREAD_COLS; j++) {
            int y = top + row_of(i), x = left + col_of(j);
            if (y >= rows || x >= cols) continue;
            // A row of zeros in X leads to 0 / 0. And of two tiny numbers, only the ratio is safe.
            T ratio = denominators[i][j] == 0 ? 0 : factor[size_t(y) * cols + x] / denominators[i][j];
            next[size_t(y) * cols + x] = ratio * numerator[size_t(y) * numerator_stride + x];
        }
}
