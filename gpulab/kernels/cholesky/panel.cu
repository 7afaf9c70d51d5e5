// One panel of the Cholesky factorisation a = u' u: the PANEL rows of u from row `top` on.
// Launch: block (2 * PANEL, LAYERS), one block for each PANEL columns from column `top` on.
//
// This is Gaussian elimination in which each finished row is divided by the root of its pivot. The
// multipliers all come from the tile on the diagonal. No block can wait for another, so each one
// eliminates its own copy of that tile, side by side with the tile that it is there for.
// Only the upper triangle matters. Columns beyond the square are right sides b, and become u' \ b.
#ifndef PANEL
#define PANEL 64
#endif
#ifndef LAYERS
#define LAYERS 8  // a column is dealt out to this many threads, like cards
#endif

template <class T>
__global__ void __launch_bounds__(2 * PANEL * LAYERS)
    factor_panel(const T* a, T* u, int rows, int cols, int top) {
    __shared__ T pivot_rows[2][2 * PANEL];
    int x = threadIdx.x, y = threadIdx.y, height = min(PANEL, rows - top);
    bool is_own = x >= PANEL;
    int col = top + x % PANEL + (is_own ? blockIdx.x * PANEL : 0);

    T held[PANEL / LAYERS] = {};  // rows y, y + LAYERS, and so on
#pragma unroll
    for (int i = 0; i < PANEL / LAYERS; i++) {
        int row = top + i * LAYERS + y;
        if (row < rows && col < cols) held[i] = a[size_t(row) * cols + col];
    }

    // Registers cannot be indexed by a variable, so the loop over `held` is unrolled.
#pragma unroll
    for (int i = 0; i < PANEL / LAYERS; i++) {
#pragma unroll 1
        for (int j = i * LAYERS; j < min(height, (i + 1) * LAYERS); j++) {
            T* pivot_row = pivot_rows[j % 2];
            bool is_holder = y == j % LAYERS;
            if (is_holder) pivot_row[x] = held[i];
            // Below, all read the pivot row. The next one goes to the other buffer, so one barrier
            // will do.
            __syncthreads();

            // A negative pivot leaves NaN on the diagonal, where the host finds it.
            if (is_holder && is_own && col < cols)
                u[size_t(top + j) * cols + col] = held[i] / sqrt(pivot_row[j]);
            T multiple = pivot_row[x] / pivot_row[j];
#pragma unroll
            for (int below = i; below < PANEL / LAYERS; below++)
                held[below] -= pivot_row[below * LAYERS + y] * multiple;
        }
    }
}
