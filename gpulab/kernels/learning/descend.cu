// A step of gradient descent with momentum. The learning rate falls by `fade` at every step.
// Only the top left corner of the matrix decays towards 0: beside and below it lie the biases.
// Launch: one thread per element.
template <class T>
__global__ void descend(T* values, T* velocities, const T* gradient, int rows, int cols,
                        int2 corner, T decay, T momentum, T first_rate, T fade,
                        const long long* step) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = i / cols, col = i % cols;
    if (row >= rows) return;
    bool is_weight = row < corner.y && col < corner.x;
    T rate = first_rate - fade * *step, slope = gradient[i] + (is_weight ? decay * values[i] : 0);
    velocities[i] = momentum * velocities[i] - rate * slope;
    values[i] += velocities[i];
}
