// The way back from im2col.cu: each pixel of x adds up the gradients of its copies in the patches.
// `matrix` is transposed, with a row for each (tap, channel), so that neighbours read neighbours.
// Launch: one thread per pixel of x along x, and a row of blocks for each channel.
#include "geometry.cuh"

struct ImageStrides { long long image, row, col, channel; };

template <class T>
__global__ void col2im(const T* __restrict__ matrix, int images, Geometry g, PixelGrid pixels,
                       T* __restrict__ dx, ImageStrides strides) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, channel = blockIdx.y;
    if (i >= images * g.height * g.width) return;
    Pixel p = pixels.at(i);
    int row = p.row + g.pad_top, col = p.col + g.pad_left;
    size_t patches = size_t(images) * g.out_height * g.out_width;

    // From the last patch that starts no later than the pixel, back while they still reach it.
    int last_row = min(row / g.stride_y, g.out_height - 1);
    int last_col = min(col / g.stride_x, g.out_width - 1);
    T sum = 0;
    for (int r = last_row; r >= 0 && row - r * g.stride_y < g.filter_height; r--)
        for (int c = last_col; c >= 0 && col - c * g.stride_x < g.filter_width; c--) {
            size_t tap = (row - r * g.stride_y) * g.filter_width + (col - c * g.stride_x);
            int patch = (p.image * g.out_height + r) * g.out_width + c;
            sum += matrix[(tap * g.channels + channel) * patches + patch];
        }
    dx[p.image * strides.image + p.row * strides.row + p.col * strides.col +
       channel * strides.channel] = sum;
}
