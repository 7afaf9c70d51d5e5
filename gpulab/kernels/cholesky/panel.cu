// One panel of the Cholesky factorisation a = u' u: the PANEL rows of u from row `top` on.
// Launch: block (2 * PANEL, ROW_GROUPS), one block for each PANEL columns from column `top` on.
//
// This is Gaussian elimination in which each finished row is divided by the root of its pivot. The
// multipliers all come from the tile on the diagonal. No block can wait for another, so each one
// eliminates its own copy of that tile, side by side with the tile that it is there for.
// Only the upper triangle matters. Columns beyond the square are right-hand sides, solved by u'.
#ifndef PANEL
#define PANEL 64
#endif
#ifndef ROW_GROUPS
#define ROW_GROUPS 8  // the rows of a column are interleaved among this many threads
#endif

template <class T>
__global__ void __launch_bounds__(2 * PANEL * ROW_GROUPS)
    factor_panel(const T* a, T* u, int rows, int cols, int top) {
    __shared__ T pivot_rows[2][2 * PANEL];
    int x = threadIdx.x, y = threadIdx.y, height = min(PANEL, rows - top);
    bool is_own = x >= PANEL;
    int col = top + x % PANEL + (is_own ? blockIdx.x * PANEL : 0);

    T values[PANEL / ROW_GROUPS] = {};  // rows y, y + ROW_GROUPS, and so on
#pragma unroll
    for (int i = 0; i < PANEL / ROW_GROUPS; i++) {
        int row = top + i * ROW_GROUPS + y;
        if (row < rows && col < cols) values[i] = a[size_t(row) * cols + col];
    }

    // Registers cannot be indexed by a variable, so the loop over `values` is unrolled.
#pragma unroll
    for (int i = 0; i < PANEL / ROW_GROUPS; i++) {
#pragma unroll 1
        for (int j = i * ROW_GROUPS; j < min(height, (i + 1) * ROW_GROUPS); j++) {
            T* pivot_row = pivot_rows[j % 2];
            bool has_pivot_row = y == j % ROW_GROUPS;
            if (has_pivot_row) pivot_row[x] = values[i];
            // Below, all read the pivot row. The next one goes to the other buffer, so one barrier
            // will do.
            __syncthreads();

            // A negative pivot leaves NaN on the diagonal, where the host finds it.
            if (has_pivot_row && is_own && col < cols)
                u[size_t(top + j) * cols + col] = values[i] / sqrt(pivot_row[j]);
            T multiple = pivot_row[x] / pivot_row[j];
#pragma unroll
            for (int below = i; below < PANEL / ROW_GROUPS; below++)
                values[below] -= pivot_row[below * ROW_GROUPS + y] * multiple;
        }
    }
}
