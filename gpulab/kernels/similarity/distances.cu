// The Euclidean distance between every row of x and every row of y, tiled like a matrix product.
// Launch: block THREADS, one block per tile of `out`.
//
// The usual shortcut, |x|² + |y|² - 2 x·y, is a matrix product and takes half the instructions. But
// for near points far from the origin it subtracts large numbers, and nothing of the answer is
// left.
#include "../matmul/gemm.cu"

struct AddSquaredDifference {
    template <class T> __device__ T operator()(T a, T b, T sum) const {
        return fma(a - b, a - b, sum);
    }
};

// WIDTH neighbours in `out` are stored at once.
template <class T, class X, class Y, int WIDTH, bool SQUARED>
__global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    distances(X x, Y y, T* out, int rows, int cols, int dimensions) {
    unsigned tiles_across = (cols - 1) / TILE_COLS + 1;
    int top = blockIdx.x / tiles_across * TILE_ROWS, left = blockIdx.x % tiles_across * TILE_COLS;
    T sums[THREAD_ROWS][THREAD_COLS] = {};
    multiply_tiles(x, y, top, left, 0, dimensions, sums, AddSquaredDifference{});

#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i++)
#pragma unroll
        for (int j = 0; j < THREAD_COLS; j += WIDTH) {
            AlignedVector<T, WIDTH> run;
#pragma unroll
            for (int n = 0; n < WIDTH; n++)
                run.at[n] = SQUARED ? sums[i][j + n] : sqrt(sums[i][j + n]);
            int x_row = top + row_of(i), y_row = left + col_of(j);
            if (x_row < rows && y_row < cols)
                vector_at<WIDTH>(out + size_t(x_row) * cols + y_row) = run;
        }
}
