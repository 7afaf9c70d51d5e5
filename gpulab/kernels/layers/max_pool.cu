// The largest value in each window of an NHWC image. What is left over at the edges is dropped.
// Launch: one thread per vector of WIDTH channels of y, so that the loads coalesce.
#include "../array/aligned_vector.cuh"
#include "../array/operations.cuh"
#include "../conv/geometry.cuh"

template <class T, class Compute, int WIDTH>
__global__ void max_pool(const T* x, T* y, size_t size, Geometry g) {
    size_t i = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * WIDTH;
    if (i >= size) return;
    size_t pixel = i / g.channels, row = pixel / g.out_width, image = row / g.out_height;
    size_t top = (row - image * g.out_height) * g.stride_y;
    size_t left = (pixel - row * g.out_width) * g.stride_x;
    x += ((image * g.height + top) * g.width + left) * g.channels + (i - pixel * g.channels);

    auto largest = vector_at<WIDTH>(x);  // not 0: the whole window may be negative
    for (int dy = 0; dy < g.filter_height; dy++)
        for (int dx = 0; dx < g.filter_width; dx++) {
            auto values = vector_at<WIDTH>(x + (size_t(dy) * g.width + dx) * g.channels);
#pragma unroll
            for (int n = 0; n < WIDTH; n++)
                largest.at[n] = convert<T>(
                    Maximum{}(convert<Compute>(largest.at[n]), convert<Compute>(values.at[n])));
        }
    vector_at<WIDTH>(y + i) = largest;
}
