// Every way to reach a __device__ variable from the host.
#include <cuda_runtime.h>
#include <stdio.h>

struct Params { int scale; short offset; long bias; };
__device__ int counter = 100;
__device__ int table[8] = {1, 2, 3};
static __constant__ Params params;
namespace stats { __device__ unsigned long long total; }

__global__ void update() {
    atomicAdd(&counter, 1);
    table[threadIdx.x] = table[threadIdx.x] * params.scale + params.offset + params.bias;
    atomicAdd(&stats::total, (unsigned long long)table[threadIdx.x] << 32);
}

__global__ void negate(int *p) { p[threadIdx.x] = -p[threadIdx.x]; }

int main() {
    int value, h[8], *address;
    size_t size;
    unsigned long long total;
    Params p = {10, 2, 3};
    cudaMemcpyFromSymbol(&value, counter, sizeof(int));
    printf("counter starts at %d\n", value);
    cudaMemcpyToSymbolAsync(params, &p, sizeof p, 0, cudaMemcpyHostToDevice, 0);
    update<<<1, 8>>>();
    cudaMemcpyFromSymbol(&value, counter, sizeof(int));
    cudaMemcpyFromSymbolAsync(&total, stats::total, sizeof total, 0, cudaMemcpyDeviceToHost);
    cudaStreamSynchronize(0);
    printf("counter %d, total %llu\n", value, total);

    cudaGetSymbolAddress((void **)&address, table);
    cudaGetSymbolSize(&size, table);
    negate<<<1, 4>>>(address + 2);
    cudaMemset(address + 7, 0, sizeof(int));
    cudaMemcpy(h, address, size, cudaMemcpyDeviceToHost);
    printf("table has %zu bytes:", size);
    for (int i = 0; i < 8; i++) printf(" %d", h[i]);
    cudaMemcpyToSymbol(counter, address + 1, sizeof(int), 0, cudaMemcpyDeviceToDevice);
    cudaMemcpyFromSymbol(&value, counter, sizeof(int));
    printf("\ncounter %d: %s\n", value, cudaGetErrorName(cudaGetLastError()));
}
