// For the emulator alone: NVRTC takes over a minute to unroll this.
__global__ void first_is_one(const int* index, float* y) {
    float a[100000] = {1};
    y[threadIdx.x] = a[index[threadIdx.x]];
}
