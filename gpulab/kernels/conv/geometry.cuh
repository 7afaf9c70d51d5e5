// The shape of a convolution. x and y are NHWC: [image][row][column][channel]. The weights are
// OHWI: [output channel][row][column][input channel].
#pragma once

struct Geometry {
    int height, width, channels;  // of x
    int out_height, out_width;
    int filter_height, filter_width;
    int stride_y, stride_x;
    int pad_top, pad_left;

    // As unsigned, a negative position is huge, so one comparison guards both edges.
    __device__ bool contains(int row, int col) const {
        return unsigned(row) < height && unsigned(col) < width;
    }
};
