// Uniform numbers in [0, 1), or standard normal ones. `draw` counts the generator's earlier calls.
// Launch: one thread per two elements.
#include "philox.cuh"

template <class T>
__global__ void draw_numbers(T* out, long long size, uint2 key, unsigned long long draw,
                             bool normal) {
    long long pair = (long long)blockIdx.x * blockDim.x + threadIdx.x, i = 2 * pair;
    uint4 bits =
        philox({unsigned(pair), unsigned(pair >> 32), unsigned(draw), unsigned(draw >> 32)}, key);
    T a = unit_interval<T>(bits.x, bits.y), b = unit_interval<T>(bits.z, bits.w);
    if (normal) {  // Box and Muller: a random radius and angle give two independent numbers
        T radius = sqrt(-2 * log(1 - a)), angle = T(6.283185307179586) * b;
        a = radius * cos(angle), b = radius * sin(angle);
    }
    if (i < size) out[i] = a;
    if (i + 1 < size) out[i + 1] = b;
}
