// A convolution with the 2 x 2 max pooling that follows it. The pixels are dealt out so that a
// thread has all four of a window. It stores only the largest, and the rest never leave its
// registers.
// Launch: block THREADS, one block per tile of the pixels before pooling. c has a row for each
// window.
#include "../matmul/gemm.cu"
#include "patches.cuh"

static_assert(RUN == 4, "a run of a thread's rows is one window");

template <class A, class B, class C>
__global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE) convolve_and_pool(A a, B b, C c, int k) {
    unsigned tiles_across = (c.cols - 1) / TILE_COLS + 1;
    int top = blockIdx.x / tiles_across * TILE_ROWS, left = blockIdx.x % tiles_across * TILE_COLS;
    float sums[THREAD_ROWS][THREAD_COLS] = {};
    multiply_tiles(a, b, top, left, 0, k, sums);

    // The bias and ReLU keep the order of the sums, so they can wait until after the pooling.
#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i += 4)
#pragma unroll
        for (int j = 0; j < THREAD_COLS; j += 4) {
            AlignedVector<float, 4> run;
#pragma unroll
            for (int n = 0; n < 4; n++)
                run.at[n] = largest(sums[i][j + n], sums[i + 1][j + n], sums[i + 2][j + n],
                                    sums[i + 3][j + n]);
            int window = (top + row_of(i)) / 4, channel = left + col_of(j);
            if (window < c.rows && channel < c.cols) c.store(window, channel, run);
        }
}
