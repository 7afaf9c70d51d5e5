// The largest value in each window of an NHWC image. What is left over at the edges is dropped.
// Launch: one thread per N elements of y. Neighbours take neighbouring channels, so reads coalesce.
#include "../array/operations.cuh"
#include "../array/aligned_vector.cuh"
#include "../conv/geometry.cuh"

template <class T, class Work, int N>
__global__ void max_pool(const T* x, T* y, size_t size, Geometry g) {
    size_t i = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * N;
    if (i >= size) return;
    size_t pixel = i / g.channels, row = pixel / g.out_width, image = row / g.out_height;
    size_t top = (row - image * g.out_height) * g.stride_down,
           left = (pixel - row * g.out_width) * g.stride_across;
    x += ((image * g.height + top) * g.width + left) * g.channels + (i - pixel * g.channels);

    AlignedVector<T, N> largest = vector_at<N>(x);  // not 0: the whole window may be negative
    for (int down = 0; down < g.filter_height; down++)
        for (int across = 0; across < g.filter_width; across++) {
            AlignedVector<T, N> values =
                vector_at<N>(x + (size_t(down) * g.width + across) * g.channels);
#pragma unroll
            for (int n = 0; n < N; n++)
                largest.at[n] = convert<T>(
                    Maximum{}(convert<Work>(largest.at[n]), convert<Work>(values.at[n])));
        }
    vector_at<N>(y + i) = largest;
}
