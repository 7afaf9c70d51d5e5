// The largest value in each size x size window of an NHWC image. Windows do not overlap, and what
// is left over at the right and bottom edges is dropped.
// Launch: one thread per element of y. Neighbours take neighbouring channels, so reads coalesce.
__global__ void max_pool(const float* x, float* y, int images, int height, int width, int channels,
                         int size) {
    int out_height = height / size, out_width = width / size;
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= size_t(images) * out_height * out_width * channels) return;

    int channel = i % channels, pixel = i / channels;
    int left = pixel % out_width * size, top = pixel / out_width % out_height * size;
    size_t image = pixel / out_width / out_height;

    float largest = -INFINITY;  // not 0: the whole window may be negative
    for (int row = top; row < top + size; row++)
        for (int col = left; col < left + size; col++) {
            float value = x[((image * height + row) * width + col) * channels + channel];
            if (value > largest || isnan(value)) largest = value;
        }
    y[i] = largest;
}
