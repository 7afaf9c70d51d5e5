// The matrix that has a row for each pixel of y: the patch of x that the filters see from there.
// It is an operand as in matmul/operands.cuh, and works out each element's place when asked for it.
#pragma once
#include "../matmul/operands.cuh"
#include "geometry.cuh"

// A GPU has no instruction for dividing integers. With a factor from the host, it can multiply.
struct Divisor {
    unsigned factor, shift;
    __device__ int divide(int n) const { return (unsigned long long)unsigned(n) * factor >> shift; }
};

template <class T, int N> struct Patches {
    static constexpr bool ALONG_K = true;
    static constexpr int WIDTH = N;  // which divides the number of channels
    using Element = T;
    struct Line {
        int top, left, corner, k;  // `corner` counts pixels of x
    };
    const T* first;
    int lines;
    Geometry g;
    Divisor by_out_width, by_out_height, by_channels, by_filter_width;

    __device__ Line line(int pixel) const {
        pixel = pixel < lines ? pixel : 0;  // past the edge any line will do
        int row = by_out_width.divide(pixel), image = by_out_height.divide(row);
        int top = (row - image * g.out_height) * g.stride_down - g.pad_top;
        int left = (pixel - row * g.out_width) * g.stride_across - g.pad_left;
        return {top, left, (image * g.height + top) * g.width + left, 0};
    }
    __device__ Line skip(Line line, int k) const {
        return {line.top, line.left, line.corner, line.k + k};
    }
    __device__ const T* at(Line line) const {
        int tap = by_channels.divide(line.k), channel = line.k - tap * g.channels;
        int down = by_filter_width.divide(tap), across = tap - down * g.filter_width;
        if (!g.contains(line.top + down, line.left + across)) return nullptr;
        return first + channel + (long long)(line.corner + down * g.width + across) * g.channels;
    }
    __device__ AlignedVector<T, N> fetch(Line line) const {
        const T* address = at(line);
        return address ? vector_at<N>(address) : AlignedVector<T, N>{};
    }
};

// The same lines in the order of a 2 x 2 pooling, for a y whose sides are even. The four pixels of
// a window lie APART lines from one another, which a kernel chooses to suit the rows that a thread
// has.
template <class P, int APART> struct ByWindow : P {
    __device__ typename P::Line line(int i) const {
        int window = i / (4 * APART) * APART + i % APART, corner = i / APART % 4;
        int windows_above = P::by_out_width.divide(2 * window);
        return P::line(2 * window + (windows_above + corner / 2) * P::g.out_width + corner % 2);
    }
};
template <class A> constexpr bool is_pooled = false;
template <class P, int APART> constexpr bool is_pooled<ByWindow<P, APART>> = true;

__device__ float largest(float a, float b, float c, float d) {
    return Maximum{}(Maximum{}(a, b), Maximum{}(c, d));
}
