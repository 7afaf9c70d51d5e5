// Kernels with something to tune, for measuring how well the cost model ranks configurations.
#define TILE 32
#define WORK 4
#define PAD 1
#define BLOCK 256
#define INTERLEAVED 0

__global__ void transpose_naive(const float* in, float* out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) out[x * n + y] = in[y * n + x];
}

// Block (TILE, TILE / WORK). TILE divides n.
__global__ void transpose_tiled(const float* in, float* out, int n) {
    __shared__ float tile[TILE][TILE + PAD];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;
    for (int i = 0; i < WORK; i++) {
        int y = threadIdx.y + i * (TILE / WORK);
        tile[y][x] = in[(top + y) * n + left + x];
    }
    __syncthreads();
    for (int i = 0; i < WORK; i++) {
        int y = threadIdx.y + i * (TILE / WORK);
        out[(left + y) * n + top + x] = tile[x][y];
    }
}

__global__ void sum(const int* x, int* total, int n) {
    __shared__ int partial[BLOCK];
    int t = threadIdx.x, own = 0;
    for (int i = blockIdx.x * BLOCK + t; i < n; i += gridDim.x * BLOCK) own += x[i];
    partial[t] = own;
    __syncthreads();
#if INTERLEAVED
    for (int step = 1; step < BLOCK; step *= 2) {
        if (t % (2 * step) == 0) partial[t] += partial[t + step];
        __syncthreads();
    }
#else
    for (int step = BLOCK / 2; step > 0; step /= 2) {
        if (t < step) partial[t] += partial[t + step];
        __syncthreads();
    }
#endif
    if (t == 0) atomicAdd(total, partial[0]);
}

// Block (TILE, TILE / WORK): each thread works out WORK elements of a column. TILE divides n.
__global__ void matmul(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y * WORK;
    int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float sums[WORK] = {};
    for (int start = 0; start < n; start += TILE) {
        for (int i = 0; i < WORK; i++) {
            a_tile[y + i][x] = a[(row + i) * n + start + x];
            b_tile[y + i][x] = b[(start + y + i) * n + col];
        }
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            float from_b = b_tile[k][x];
            for (int i = 0; i < WORK; i++) sums[i] += a_tile[y + i][k] * from_b;
        }
        __syncthreads();
    }
    for (int i = 0; i < WORK; i++) c[(row + i) * n + col] = sums[i];
}

__global__ void matmul_naive(const float* a, const float* b, float* c, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

__global__ void blur(const float* in, float* out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
    out[y * n + x] = sum / 9;
}

__global__ void histogram(const unsigned char* x, int* counts, int n) {
    __shared__ int own[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&own[x[i]], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&counts[bin], own[bin]);
}
