// Turns each row of logits into the gradient of its loss, -log softmax(logits)[label]. That
// gradient is the softmax itself, less 1 at the label. The loss is added to losses[row].
// Launch: one warp per row, in blocks of whole warps.
#include "batch.cuh"

template <class T>
__global__ void cross_entropy(T* logits, const int* labels, Batch batch, double* losses, int rows,
                              int classes) {
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    size_t row = size_t(blockIdx.x) * (blockDim.x / 32) + warp;
    if (row >= rows) return;
    T* z = logits + row * classes;
    int label = labels[batch.row(row)];

    // exp(1000) overflows. Less the largest logit, every exponent is at most 0.
    T largest = -INFINITY, sum = 0;
    for (int c = lane; c < classes; c += 32) largest = fmax(largest, z[c]);
    for (int distance = 16; distance > 0; distance /= 2)
        largest = fmax(largest, __shfl_xor_sync(~0u, largest, distance));
    for (int c = lane; c < classes; c += 32) sum += exp(z[c] - largest);
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);

    for (int c = lane; c < classes; c += 32) {
        if (c == label) losses[row] += log(sum) - (z[c] - largest);
        z[c] = exp(z[c] - largest) / sum - (c == label);
    }
}
