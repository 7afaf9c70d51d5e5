#include <cuda_fp16.h>
#define WIDTH 5
typedef unsigned long uint64_t;  // as code written for NVRTC does

__constant__ float mask[2][3];
static __constant__ int offset = 4;
namespace counts {
__device__ unsigned launches;
}
struct Range {
    int low;
    float high;
};
__constant__ Range range;

extern "C" __global__ void plain_c(int* out) { *out = WIDTH; }
__global__ void count_aloud(int* count) { printf("%d\n", ++*count); }
__global__ void apply_mask(float* out) {
    out[threadIdx.x] = mask[1][threadIdx.x] + offset + range.high;
}

struct Negate {
    __device__ int operator()(int x) const { return -x; }
};
template <class T, int N, bool TWICE = false> __global__ void fill(T* out) {
    *out = (TWICE ? 2 : 1) * N + offset;
    counts::launches++;
}
template __global__ void fill<int, 1>(int*);
template <class Operation> __global__ void apply(int* x) { *x = Operation()(*x); }

__global__ void overloaded(int* out) { *out = 1; }
__global__ void overloaded(float* out) { *out = 2; }
