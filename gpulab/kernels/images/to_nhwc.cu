// Colour images as the convolution wants them: one float4 per pixel, whose last channel is 0.
// Launch: one thread per pixel.

// From bytes in the order red, green, blue, scaled to 0..1 and then standardised.
__global__ void from_bytes(const uchar3* images, float4* out, int pixels, float3 mean, float3 deviation) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pixels) return;
    uchar3 colour = images[i];
    out[i] = {(colour.x / 255.0f - mean.x) / deviation.x, (colour.y / 255.0f - mean.y) / deviation.y,
              (colour.z / 255.0f - mean.z) / deviation.z, 0};
}

// From NCHW, where each image is three planes of `plane` floats.
__global__ void from_planes(const float* images, float4* out, int pixels, int plane) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pixels) return;
    const float* red = images + size_t(i / plane) * 3 * plane + i % plane;
    out[i] = {red[0], red[plane], red[2 * plane], 0};
}
