// One step of solving u x = y from the bottom up, where u is upper triangular: finds the PANEL rows
// of x from row `top` on, and subtracts their contribution from the rows of y above them.
// Launch: block (SIDES, PANEL), grid (groups of SIDES right-hand sides, top / PANEL + 1).
//
// No block can wait for another, so each works out those rows of x for itself. The last one stores
// them, and each of the others updates one tile of y.
#ifndef PANEL
#define PANEL 64
#endif
#ifndef SIDES
#define SIDES 8
#endif

template <class T>
__global__ void __launch_bounds__(SIDES* PANEL)
    back_substitute(const T* __restrict__ u, long long stride, T* y, T* x, int rows, int cols,
                    int top) {
    __shared__ T solved[PANEL][SIDES];
    int side = threadIdx.x, col = blockIdx.x * SIDES + side;
    int row = top + threadIdx.y, above = blockIdx.y * PANEL + threadIdx.y;
    bool is_inside = row < rows && col < cols;
    T rest = is_inside ? y[size_t(row) * cols + col] : 0, contribution = 0;

    for (int j = min(PANEL, rows - top) - 1; j >= 0; j--) {
        const T* column = u + top + j;
        if (threadIdx.y == j) solved[j][side] = rest / column[row * stride];
        __syncthreads();  // the rows above need the unknown that was just found
        if (threadIdx.y < j) rest -= column[row * stride] * solved[j][side];
        if (above < top) contribution += column[above * stride] * solved[j][side];
    }
    if (above < top && col < cols) y[size_t(above) * cols + col] -= contribution;
    if (above == row && is_inside) x[size_t(row) * cols + col] = solved[threadIdx.y][side];
}
