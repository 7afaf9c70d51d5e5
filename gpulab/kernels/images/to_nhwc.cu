// Colour images as the convolution wants them: 16 bytes per pixel, with zeros after the 3 colours.
// Launch: one thread per pixel.
#include "../array/numbers.cuh"
#include "../array/aligned_vector.cuh"

template <class T>
__device__ void store_pixel(T* out, size_t i, float red, float green, float blue) {
    constexpr int CHANNELS = 16 / sizeof(T);
    AlignedVector<T, CHANNELS> pixel = {};
    pixel.at[0] = convert<T>(red), pixel.at[1] = convert<T>(green), pixel.at[2] = convert<T>(blue);
    vector_at<CHANNELS>(out + i * CHANNELS) = pixel;
}

// From bytes in the order red, green, blue, scaled to 0..1 and then standardised.
template <class T>
__global__ void from_bytes(const uchar3* images, T* out, int pixels, float3 mean,
                           float3 deviation) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pixels) return;
    uchar3 colour = images[i];
    store_pixel(out, i, (colour.x / 255.0f - mean.x) / deviation.x,
                (colour.y / 255.0f - mean.y) / deviation.y,
                (colour.z / 255.0f - mean.z) / deviation.z);
}

// From NCHW, where each image is three planes of `plane` floats.
template <class T> __global__ void from_planes(const float* images, T* out, int pixels, int plane) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pixels) return;
    const float* red = images + size_t(i / plane) * 3 * plane + i % plane;
    store_pixel(out, i, red[0], red[plane], red[2 * plane]);
}
