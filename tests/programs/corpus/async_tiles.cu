// Sends a window of a matrix to the device and back, with asynchronous 2-D copies and sets.
#include <stdio.h>

__global__ void brighten(unsigned char *image, size_t pitch) { image[blockIdx.x * pitch + threadIdx.x] += 1 + blockIdx.x; }

int main() {
    const int W = 12, H = 6;
    unsigned char *host, *window;
    size_t pitch;
    cudaStream_t s;
    cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking);
    cudaHostAlloc(&host, W * H, cudaHostAllocPortable);
    memset(host, 10, W * H);
    cudaMallocPitch(&window, &pitch, 5, 4);
    cudaMemcpy2DAsync(window, pitch, host + W + 3, W, 5, 4, cudaMemcpyHostToDevice, s);
    cudaMemset2DAsync(window + 1, pitch, 50, 2, 3, s);
    cudaMemsetAsync(window + 3 * pitch, 90, 4, s);
    brighten<<<4, 5, 0, s>>>(window, pitch);
    cudaMemcpy2DAsync(host + W + 3, W, window, pitch, 5, 4, cudaMemcpyDeviceToHost, s);
    while (cudaStreamQuery(s) == cudaErrorNotReady) {}
    for (int i = 0; i < W * H; i++) printf(i % W == W - 1 ? "%3d\n" : "%3d", host[i]);
    cudaStreamDestroy(s);
    cudaFree(window);
    cudaFreeHost(host);
}
