// The general matrix product (GEMM): c = activation(alpha a b + beta c + bias), for any shape and
// order. A and B are operands as in operands.cuh, and C is an epilogue.
// Launch: block THREADS, grid (tiles of c, slices of K).
//
// A small c has too few tiles to fill a GPU. Split-K then cuts K into slices: each block writes the
// partial sums of its slice to `workspace`, and reduce_split_k adds them up and runs the epilogue.
//
//       K:   |--- blockIdx.y = 0 ---|--- blockIdx.y = 1 ---|-- 2 --|
//                 k_per_slice
#include "core.cuh"
#include "epilogue.cuh"

#ifndef MIN_BLOCKS_PER_SM
#define MIN_BLOCKS_PER_SM 2  // the compiler limits a thread's registers so that this many fit
#endif

template <class A, class B, class C>
__global__ void __launch_bounds__(THREADS, MIN_BLOCKS_PER_SM)
    gemm(A a, B b, C c, int k, int k_per_slice, typename C::Accumulator* workspace) {
    using Accumulator = typename C::Accumulator;
    constexpr int WIDTH = C::VECTOR_WIDTH;
    unsigned tiles_n = (c.cols - 1) / BN + 1;
    int top = blockIdx.x / tiles_n * BM, left = blockIdx.x % tiles_n * BN;
    if (is_symmetric<C> && left + BN <= top) return;  // wholly below the diagonal

    int k_begin = blockIdx.y * k_per_slice;
    Accumulator acc[TM][TN] = {};
    mainloop(a, b, top, left, k_begin, k_begin + min(k_per_slice, k - k_begin), acc);

#pragma unroll
    for (int i = 0; i < TM; i++)
#pragma unroll
        for (int j = 0; j < TN; j += WIDTH) {
            // A vector store needs consecutive registers. Adding 0 makes copies for it, so the
            // compiler stays free to place the accumulators without register bank conflicts.
            AlignedVector<Accumulator, WIDTH> values;
#pragma unroll
            for (int n = 0; n < WIDTH; n++) values.at[n] = acc[i][j + n] + Accumulator{};
            int row = top + row_in_tile(i), col = left + col_in_tile(j);
            if (row >= c.rows || col >= c.cols) continue;
            if (workspace) {
                size_t workspace_row = size_t(blockIdx.y) * c.rows + row;
                vector_at<WIDTH>(workspace + workspace_row * c.cols + col) = values;
            } else {
                c.store(row, col, values);
            }
        }
}

// `workspace` is [slice][row][col]. The order of the additions is fixed, so results are repeatable.
// Launch: one thread per element of c.
template <class C>
__global__ void reduce_split_k(C c, int slices, const typename C::Accumulator* workspace) {
    size_t size = size_t(c.rows) * c.cols, i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= size || (is_symmetric<C> && i % c.cols < i / c.cols)) return;
    AlignedVector<typename C::Accumulator, 1> sum = {};
#pragma unroll 16
    for (int slice = 0; slice < slices; slice++)
        sum.at[0] = sum.at[0] + workspace[slice * size + i];
    c.store(i / c.cols, i % c.cols, sum);
}
