// out[i] = start + i * step.
// Launch: one thread per element.
template <class T> __global__ void arange(T* out, long long size, T start, T step) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) out[i] = start + i * step;
}
