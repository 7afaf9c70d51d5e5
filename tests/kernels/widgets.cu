// Kernels for the widgets to draw.
#ifndef PAD
#define PAD 0
#endif

__global__ void twice(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}

__global__ void twice_unguarded(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = 2 * x[i];
}

__global__ void twice_strided(const float* x, float* y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = 2 * x[i];
}

__global__ void stub(const float* x, float* y, int n) {}

__global__ void copy4(const float4* x, float4* y) { y[threadIdx.x] = x[threadIdx.x]; }

__global__ void fill_2d(float* out, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && col < cols) out[row * cols + col] = 1;
}

__global__ void total(const float* x, float* sum) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    atomicAdd(sum, staged[threadIdx.x]);
}

__global__ void transpose(const float* in, float* out, int n) {
    __shared__ float tile[32][32 + PAD];
    int x = threadIdx.x, top = blockIdx.y * 32, left = blockIdx.x * 32;
    for (int y = threadIdx.y; y < 32; y += blockDim.y) tile[y][x] = in[(top + y) * n + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += blockDim.y) out[(left + y) * n + top + x] = tile[x][y];
}

__global__ void reverse_racy(const float* x, float* y) {
    __shared__ float s[64];
    s[threadIdx.x] = x[threadIdx.x];
    y[threadIdx.x] = s[63 - threadIdx.x];
}

__global__ void gather(const float* x, float* y, int stride) {
    __shared__ float s[1024];
    s[threadIdx.x * stride] = x[threadIdx.x * stride];
    __syncthreads();
    y[threadIdx.x] = s[threadIdx.x * stride];
}

template <int N> __device__ float through_shared(float value) {
    __shared__ float tile[N];
    tile[N - 1 - threadIdx.x] = value;
    __syncwarp(0xff);
    return tile[N - 1 - threadIdx.x];
}

__global__ void two_tiles(float* x) { x[threadIdx.x] = through_shared<64>(through_shared<32>(1)); }

__global__ void endless(float* x) {
    while (x[0] == 0) x[1 + threadIdx.x] = 1;
}

struct Matrix {
    float* data;
    int rows, cols;
};

__global__ void fill_matrix(Matrix m) { m.data[threadIdx.y * m.cols + threadIdx.x] = 1; }

__global__ void clip_evens(float* x) {
    if (x[threadIdx.x] < 0 && threadIdx.x % 2 == 0) x[threadIdx.x] = 0;
}
