// Softmax with a warp per row, in memory from the stream-ordered allocator.
#include <float.h>
#include <stdio.h>
#include <cuda_profiler_api.h>

#define gpuErrchk(ans) do { gpuCheck((ans), #ans); } while (0)
inline void gpuCheck(cudaError_t code, const char *call, bool fatal = true) {
    if (code == cudaSuccess) return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(code));
    if (fatal) exit(code);
}

extern "C" __global__ void softmax_forward(float *out, const float *inp, int C) {
    const float *x = inp + blockIdx.x * C;
    float top = -FLT_MAX, sum = 0.0f;
    for (int i = threadIdx.x; i < C; i += 32) top = fmaxf(top, x[i]);
    for (int m = 16; m; m >>= 1) top = fmaxf(top, __shfl_xor_sync(~0u, top, m));
    for (int i = threadIdx.x; i < C; i += 32) sum += __expf(x[i] - top);
    for (int m = 16; m; m >>= 1) sum += __shfl_xor_sync(~0u, sum, m);
    for (int i = threadIdx.x; i < C; i += 32) out[blockIdx.x * C + i] = __expf(x[i] - top) / sum;
}

int main() {
    const int N = 4, C = 100;
    float h[N * C], *inp, *out;
    for (int i = 0; i < N * C; i++) h[i] = 3 * cosf(i * 0.37f);
    gpuErrchk(cudaFree(0));  // makes the context
    gpuErrchk(cudaProfilerStart());
    gpuErrchk(cudaMallocAsync(&inp, sizeof h, cudaStreamPerThread));
    gpuErrchk(cudaMallocAsync(&out, sizeof h, cudaStreamPerThread));
    gpuErrchk(cudaMemcpyAsync(inp, h, sizeof h, cudaMemcpyHostToDevice, cudaStreamPerThread));
    softmax_forward<<<N, 32, 0, cudaStreamPerThread>>>(out, inp, C);
    gpuErrchk(cudaPeekAtLastError());
    gpuErrchk(cudaMemcpyAsync(h, out, sizeof h, cudaMemcpyDeviceToHost, cudaStreamPerThread));
    gpuErrchk(cudaFreeAsync(inp, cudaStreamPerThread));
    gpuErrchk(cudaFreeAsync(out, cudaStreamPerThread));
    gpuErrchk(cudaStreamSynchronize(cudaStreamPerThread));
    gpuErrchk(cudaProfilerStop());
    for (int n = 0; n < N; n++) printf("row %d: %.5e %.5e\n", n, h[n * C], h[n * C + C - 1]);
}
