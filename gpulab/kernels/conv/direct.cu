// Convolution as it is defined. Nothing is shared, so each product costs two loads.
// Launch: one thread per element of y.
#include "../array/numbers.cuh"
#include "geometry.cuh"

template <class T, class Sum>
__global__ void conv_direct(const T* x, const T* w, const T* bias, T* y, size_t size, int filters,
                            Geometry g) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= size) return;
    size_t filter = i % filters, pixel = i / filters, image = pixel / g.out_width / g.out_height;
    int top = pixel / g.out_width % g.out_height * g.stride_down - g.pad_top;
    int left = pixel % g.out_width * g.stride_across - g.pad_left;

    Sum sum = bias ? convert<Sum>(bias[filter]) : 0;
    for (int down = 0; down < g.filter_height; down++)
        for (int across = 0; across < g.filter_width; across++) {
            if (!g.contains(top + down, left + across)) continue;  // the padding is zeros
            const T* values =
                x + ((image * g.height + top + down) * g.width + left + across) * g.channels;
            const T* weights =
                w + ((filter * g.filter_height + down) * g.filter_width + across) * g.channels;
            for (int c = 0; c < g.channels; c++)
                sum += convert<Sum>(values[c]) * convert<Sum>(weights[c]);
        }
    y[i] = convert<T>(sum);
}
