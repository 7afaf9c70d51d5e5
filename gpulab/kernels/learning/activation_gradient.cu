// Takes a gradient back through an activation function: multiplies it by the derivative.
// For these three that follows from the output, so the forward pass need not keep the input.
// Launch: one thread per element.
struct Relu {
    template <class T> __device__ static T derivative(T y) { return y > 0; }
};
struct Tanh {
    template <class T> __device__ static T derivative(T y) { return 1 - y * y; }
};
struct Sigmoid {
    template <class T> __device__ static T derivative(T y) { return y * (1 - y); }
};

template <class Activation, class T>
__global__ void activation_gradient(T* gradient, const T* outputs, int rows, int cols,
                                    int outputs_stride) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x, row = i / cols, col = i % cols;
    if (row < rows) gradient[i] *= Activation::derivative(outputs[row * outputs_stride + col]);
}
