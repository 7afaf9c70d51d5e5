// Takes a finished panel p of u out of the rest of the matrix: a -= p' p, on and above the
// diagonal. Nearly all the arithmetic of the factorisation is here, in a matrix product.
// Launch: block THREADS, grid (tiles across, tiles down) from (end, end) on. `cols` is a multiple
// of 4.
#ifndef TILE
#define TILE 64
#endif
#define BM TILE
#define BN TILE
#define TM 4
#define TN 4
#include "../matmul/core.cuh"

// The panel is made of the rows from `start` up to `end`.
template <class T>
__global__ void __launch_bounds__(THREADS)
    subtract_panel(T* a, const T* u, int rows, int cols, int start, int end) {
    if (blockIdx.x < blockIdx.y) return;  // the lower triangle is never used
    int top = end + blockIdx.y * TILE, left = end + blockIdx.x * TILE;
    Matrix<T, false, 4> panel{u, cols, cols};  // MN-major: mn is a column of u
    T sums[TM][TN] = {};
    mainloop(panel, panel, top, left, start, end, sums);

#pragma unroll
    for (int i = 0; i < TM; i++) {
        int row = top + row_in_tile(i), col = left + col_in_tile(0);
        if (row >= rows || col >= cols) continue;
        AlignedVector<T, 4>& target = vector_at<4>(a + size_t(row) * cols + col);
        AlignedVector<T, 4> values = target;
#pragma unroll
        for (int j = 0; j < 4; j++) values.at[j] -= sums[i][j];
        target = values;
    }
}
