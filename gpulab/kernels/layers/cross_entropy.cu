// The loss of each row of logits, -log softmax(logits)[label], and `scale` times its gradient. That
// gradient is the softmax itself, less 1 at the label. `gradient` may be null, or the logits.
// Launch: a block for rows as in segments.cuh, and blocks that cover the rows.
#include "../array/segments.cuh"
#include "../learning/batch.cuh"
#include "batched_loads.cuh"

// Where a row's label comes from, and where its loss goes. learning/batch.cuh has another such.
template <class Real> struct RowTargets {
    const long long* labels;
    Real* losses;  // or null

    __device__ long long label(long long row) const { return labels[row]; }
    __device__ void record(long long row, Real loss) const {
        if (losses) losses[row] = loss;
    }
};

template <class T, class Real, class Targets>
__global__ void __launch_bounds__(MAX_THREADS)
    cross_entropy(const T* logits, Targets targets, T* gradient, long long rows, int classes,
                  Real scale) {
    long long row = my_segment();
    bool has_row = row < rows;  // the other threads stay, for the barriers of all_reduce
    auto logit = [&](int c) { return convert<Real>(logits[row * classes + c]); };
    auto for_each_logit = [&](auto use) { for_each_element<8>(has_row ? classes : 0, logit, use); };

    // exp(1000) overflows. Less the largest logit, every exponent is at most 0.
    Real largest = -INFINITY, sum = 0;
    for_each_logit([&](int, Real z) { largest = fmax(largest, z); });
    largest = all_reduce(largest, [](Real a, Real b) { return fmax(a, b); });
    for_each_logit([&](int, Real z) { sum += exp(z - largest); });
    sum = all_reduce(sum, [](Real a, Real b) { return a + b; });
    if (!has_row) return;

    long long label = targets.label(row);
    if (label < 0 || label >= classes) label = 0, sum = NAN;  // a kernel cannot raise an error
    // Only the thread that may overwrite the label's logit can safely read it.
    if (int(label) % blockDim.y == threadIdx.y)
        targets.record(row, log(sum) - (logit(label) - largest));
    if (!gradient) return;
    Real inverse = 1 / sum;
    for_each_logit([&](int c, Real z) {
        Real probability = exp(z - largest) * inverse;
        gradient[row * classes + c] = convert<T>(scale * (probability - (c == label)));
    });
}
