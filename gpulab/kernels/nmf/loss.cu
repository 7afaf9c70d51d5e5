// The loss after a step, and the decision to stop.
// Launch: one block of whole warps.
#include "progress.cuh"

template <class T> struct Table {
    const T* first;
    int stride;
    __device__ double at(int y, int x) const { return first[size_t(y) * stride + x]; }
};

// This thread's share of <a, b>, the sum of the products of their elements.
template <class T> __device__ double inner(Table<T> a, Table<T> b, int rows, int cols) {
    // Stepping by y and x spares a division for each element.
    int y = threadIdx.x / cols, x = threadIdx.x % cols, down = blockDim.x / cols, across = blockDim.x % cols;
    double sum = 0;
#pragma unroll 4
    for (size_t i = threadIdx.x; i < size_t(rows) * cols; i += blockDim.x) {
        sum += a.at(y, x) * b.at(y, x);
        y += down, x += across;
        if (x >= cols) x -= cols, y++;
    }
    return sum;
}

// |X - W H|^2 = |X|^2 - 2 <W, X H'> + <W'W, H H'>, and <H, W'X> can stand in for <W, X H'>.
// The updates have made all those products already, so this is nearly free. But it is a difference of
// large numbers, and below `least` too much of it is rounding error. Then residual.cu takes over.
template <class T>
__global__ void __launch_bounds__(1024) estimate_loss(Table<T> factor, Table<T> numerator, int rows, int cols, Table<T> wtw,
                                                      Table<T> hht, int rank, double x_squared, double least, Progress* progress) {
    double sum = block_sum(inner(wtw, hht, rank, rank) - 2 * inner(factor, numerator, rows, cols));
    if (threadIdx.x > 0) return;
    progress->estimate = x_squared + sum;
    progress->is_trusted = x_squared + sum > least;
}

// Notes the loss, and stops the factorisation if it has settled or is no number.
__global__ void judge(const double* residual_sums, int count, double tolerance, Progress* progress) {
    if (progress->is_done) return;
    double sum = 0;
    if (!progress->is_trusted)
        for (int part = threadIdx.x; part < count; part += blockDim.x) sum += residual_sums[part];
    sum = block_sum(sum);  // its barrier also keeps thread 0 from writing before all have read
    if (threadIdx.x > 0) return;
    double loss = progress->is_trusted ? progress->estimate : sum;
    double before = progress->recent[progress->steps % REMEMBERED];
    progress->recent[++progress->steps % REMEMBERED] = loss;
    progress->is_done = !(fabs(loss - before) > tolerance * (before + 1));
}
