// A step of gradient descent with momentum. The learning rate falls by `rate_drop` at every step.
// Only the top left corner of the matrix decays towards 0: beside and below it lie the biases.
// Launch: one thread per element.
template <class T>
__global__ void sgd_step(T* values, T* velocities, const T* gradient, int rows, int cols,
                         int2 weight_shape, T weight_decay, T momentum, T first_rate, T rate_drop,
                         const long long* step) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = i / cols, col = i % cols;
    if (row >= rows) return;
    bool is_weight = row < weight_shape.y && col < weight_shape.x;
    T rate = first_rate - rate_drop * *step,
      penalised = gradient[i] + (is_weight ? weight_decay * values[i] : 0);
    velocities[i] = momentum * velocities[i] - rate * penalised;
    values[i] += velocities[i];
}
