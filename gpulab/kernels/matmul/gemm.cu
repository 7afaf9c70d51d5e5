// The general matrix product: c = activation(alpha a b + beta c + bias), for any shape and order.
// Launch: block THREADS, grid (tiles of c, parts of k).
//
// A small c has too few tiles to fill a GPU. Then k is split into parts, each block writes the sums
// of its part to `partial`, and add_parts finishes the job.
#include "core.cuh"

#ifndef BLOCKS_AT_ONCE
#define BLOCKS_AT_ONCE 2  // the compiler leaves registers for this many on each multiprocessor
#endif

template <class A, class B, class C>
__global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    gemm(A a, B b, C c, int k, int part_length, typename C::Sum* partial) {
    unsigned tiles_across = (c.cols - 1) / TILE_COLS + 1;
    int top = blockIdx.x / tiles_across * TILE_ROWS, left = blockIdx.x % tiles_across * TILE_COLS;
    if (is_mirrored<C> && left + TILE_COLS <= top) return;
    int start = blockIdx.y * part_length;
    typename C::Sum sums[THREAD_ROWS][THREAD_COLS] = {};
    multiply_tiles(a, b, top, left, start, start + min(part_length, k - start), sums);

#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i++)
#pragma unroll
        for (int j = 0; j < THREAD_COLS; j += C::WIDTH) {
            AlignedVector<typename C::Sum, C::WIDTH> run;
        // A wide store needs neighbouring registers. Adding 0 makes copies for it, and leaves the
        // compiler free to keep each sum in another register bank than its factors.
#pragma unroll
            for (int n = 0; n < C::WIDTH; n++) run.at[n] = sums[i][j + n] + typename C::Sum{};
            int row = top + row_of(i), col = left + col_of(j);
            if (row >= c.rows || col >= c.cols) continue;
            if (partial)
                vector_at<C::WIDTH>(partial + (size_t(blockIdx.y) * c.rows + row) * c.cols + col) =
                    run;
            else c.store(row, col, run);
        }
}

// Launch: one thread per element of c.
template <class C> __global__ void add_parts(C c, int parts, const typename C::Sum* partial) {
    size_t size = size_t(c.rows) * c.cols, i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= size || (is_mirrored<C> && i % c.cols < i / c.cols)) return;
    AlignedVector<typename C::Sum, 1> sum = {};
#pragma unroll 16
    for (int part = 0; part < parts; part++) sum.at[0] = sum.at[0] + partial[part * size + i];
    c.store(i / c.cols, i % c.cols, sum);
}
