// Turns each unit on with its probability. No two samples share a random number: the counter holds
// the element, the step, and which of the step's draws this is.
// Launch: one thread per element.
#include "../array/philox.cuh"

template <class T>
__global__ void bernoulli(const T* probabilities, T* states, int rows, int cols, int stride,
                          uint2 key, const long long* step, unsigned draw) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = i / cols, col = i % cols;
    if (row >= rows) return;
    uint4 bits = philox({unsigned(row), unsigned(col), unsigned(*step), draw}, key);
    states[row * stride + col] =
        unit_interval<T>(bits.x, bits.y) < probabilities[row * stride + col];
}
