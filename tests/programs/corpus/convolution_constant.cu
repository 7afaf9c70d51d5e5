// 1-D convolution with its mask in constant memory.
#include <stdio.h>
#define MASK_WIDTH 5
#define N 1000

__constant__ float M[MASK_WIDTH];

__global__ void convolve(const float *__restrict__ in, float *__restrict__ out, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= width) return;
    float value = 0.f;
    for (int j = 0; j < MASK_WIDTH; j++) {
        int at = i - MASK_WIDTH / 2 + j;
        if (at >= 0 && at < width) value += __ldg(&in[at]) * M[j];
    }
    out[i] = value;
}

int main() {
    float mask[MASK_WIDTH] = {0.1f, 0.2f, 0.4f, 0.2f, 0.1f}, in[N], out[N], *d_in, *d_out;
    for (int i = 0; i < N; i++) in[i] = 2 + sinf(i * 0.05f);
    cudaMalloc(&d_in, sizeof(in));
    cudaMalloc(&d_out, sizeof(out));
    cudaMemcpy(d_in, in, sizeof(in), cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(M, mask, sizeof(mask));
    for (int pass = 0; pass < 2; pass++) {
        convolve<<<(N + 127) / 128, 128>>>(d_in, d_out, N);
        cudaMemcpy(out, d_out, sizeof(out), cudaMemcpyDeviceToHost);
        printf("%f %f %f %f\n", out[0], out[1], out[N / 2], out[N - 1]);
        float centre = -1.f;  // the second pass changes one weight
        cudaMemcpyToSymbol(M, &centre, sizeof(float), 2 * sizeof(float), cudaMemcpyHostToDevice);
    }
    cudaFree(d_in);
    cudaFree(d_out);
}
