// The im2col matrix, which has a row for each pixel of y: the patch of x that the filters see from
// there. It is an operand as in matmul/operands.cuh, whose iterator works out addresses in x.
//
// A position in the filter is a tap. Along K come the taps, each with all its channels:
//
//       x, with a 2 x 2 filter         its matrix, where each letter is `channels` wide
//                                                  tap 0  1  2  3
//             a b c                      pixel 0       a  b  d  e
//             d e f                      pixel 1       b  c  e  f
//             g h i                      pixel 2       d  e  g  h
//                                        pixel 3       e  f  h  i
#pragma once
#include "../array/operations.cuh"
#include "../matmul/operands.cuh"
#include "geometry.cuh"

// A GPU has no instruction for dividing integers. With a multiplier and a shift that the host has
// worked out for the divisor, it takes one multiplication.
struct FastDivisor {
    unsigned multiplier, shift;
    __device__ int divide(int n) const {
        return (unsigned long long)unsigned(n) * multiplier >> shift;
    }
};

template <class T, int WIDTH> struct Patches {
    static constexpr bool K_MAJOR = true;
    static constexpr int VECTOR_WIDTH = WIDTH;  // which divides the number of channels
    using Element = T;
    struct Iterator {
        int top, left;  // the corner of the patch in its image, negative in the padding
        int origin;  // the same corner, as an index into all the pixels of x
        int k;
    };
    const T* data;
    int extent;  // the number of pixels of y
    Geometry g;
    FastDivisor by_out_width, by_out_height, by_channels, by_filter_width;

    __device__ Iterator iterator(int pixel) const {
        pixel = pixel < extent ? pixel : 0;  // past the edge any valid pixel will do
        int row = by_out_width.divide(pixel);  // counted through all images
        int image = by_out_height.divide(row);
        int top = (row - image * g.out_height) * g.stride_y - g.pad_top;
        int left = (pixel - row * g.out_width) * g.stride_x - g.pad_left;
        return {top, left, (image * g.height + top) * g.width + left, 0};
    }
    __device__ Iterator advance(Iterator it, int k) const {
        return {it.top, it.left, it.origin, it.k + k};
    }
    __device__ const T* address(Iterator it) const {
        int tap = by_channels.divide(it.k), channel = it.k - tap * g.channels;
        int dy = by_filter_width.divide(tap), dx = tap - dy * g.filter_width;
        if (!g.contains(it.top + dy, it.left + dx)) return nullptr;  // the padding is zeros
        return data + channel + (long long)(it.origin + dy * g.width + dx) * g.channels;
    }
    __device__ AlignedVector<T, WIDTH> load(Iterator it) const {
        const T* source = address(it);
        return source ? vector_at<WIDTH>(source) : AlignedVector<T, WIDTH>{};
    }
};

// The same matrix with its rows permuted, to fuse a 2 x 2 max pooling into the epilogue. The four
// pixels of a pooling window become rows that lie ROW_STRIDE apart, which a kernel chooses so that
// one thread accumulates all four. The sides of y must be even. This is the row of each pixel:
//
//       ROW_STRIDE = 1             ROW_STRIDE = 8
//       0 1 | 4 5 |  8  9           0  8 |  1  9 |  2 10
//       2 3 | 6 7 | 10 11          16 24 | 17 25 | 18 26
template <class P, int ROW_STRIDE> struct PoolingOrder : P {
    __device__ typename P::Iterator iterator(int row) const {
        int window = row / (4 * ROW_STRIDE) * ROW_STRIDE + row % ROW_STRIDE;
        int corner = row / ROW_STRIDE % 4;  // which of the window's pixels
        int window_row = P::by_out_width.divide(2 * window);
        return P::iterator(2 * window + (window_row + corner / 2) * P::g.out_width + corner % 2);
    }
};
template <class A> constexpr bool is_pooled = false;
template <class P, int ROW_STRIDE> constexpr bool is_pooled<PoolingOrder<P, ROW_STRIDE>> = true;

__device__ float max4(float a, float b, float c, float d) {
    return Maximum{}(Maximum{}(a, b), Maximum{}(c, d));
}
