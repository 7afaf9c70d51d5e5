// Takes a finished panel p of u out of the rest of the matrix: a -= p' p, on and above the
// diagonal. Nearly all the arithmetic of the factorisation is here, in a matrix product.
// Launch: block THREADS, grid (tiles across, tiles down) from (end, end) on. `cols` is a multiple
// of 4.
#ifndef TILE
#define TILE 64
#endif
#define TILE_ROWS TILE
#define TILE_COLS TILE
#define THREAD_ROWS 4
#define THREAD_COLS 4
#include "../matmul/core.cuh"

// The panel is made of the rows from `start` up to `end`.
template <class T>
__global__ void __launch_bounds__(THREADS)
    subtract_panel(T* a, const T* u, int rows, int cols, int start, int end) {
    if (blockIdx.x < blockIdx.y) return;  // the lower triangle is never used
    int top = end + blockIdx.y * TILE, left = end + blockIdx.x * TILE;
    Matrix<T, false, 4> panel{u, cols, cols};  // its lines are the columns of u
    T sums[THREAD_ROWS][THREAD_COLS] = {};
    multiply_tiles(panel, panel, top, left, start, end, sums);

#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i++) {
        int row = top + row_of(i), col = left + col_of(0);
        if (row >= rows || col >= cols) continue;
        AlignedVector<T, 4>& target = vector_at<4>(a + size_t(row) * cols + col);
        AlignedVector<T, 4> values = target;
#pragma unroll
        for (int j = 0; j < 4; j++) values.at[j] -= sums[i][j];
        target = values;
    }
}
