// c = a b, with WORK x WORK sums in each thread's registers, so that a value read from shared
// memory serves WORK products, not one. a is m x k, b is k x n and c is m x n, all in C order.
// Launch: block (TILE / WORK, TILE / WORK), one block per tile of c, with x along its columns.
#ifndef TILE
#define TILE 128
#endif
#ifndef WORK
#define WORK 8
#endif
#ifndef BK
#define BK 16  // a tile's length along k
#endif
constexpr int SIDE = TILE / WORK, THREADS = SIDE * SIDE;
constexpr int LOADS = TILE * BK / THREADS;
static_assert(SIDE * WORK == TILE, "WORK must divide TILE");
static_assert(LOADS * THREADS == TILE * BK, "every thread must load an equal share of a tile");

// Beyond the edges, zeros add nothing to a sum.
__device__ float load(const float* matrix, int rows, int cols, int row, int col) {
    return row < rows && col < cols ? matrix[size_t(row) * cols + col] : 0;
}

__device__ void store(float* matrix, int rows, int cols, int row, int col, float value) {
    if (row < rows && col < cols) matrix[size_t(row) * cols + col] = value;
}

// The bounds leave registers for two blocks per SM: one computes while the other waits for loads.
__global__ void __launch_bounds__(THREADS, 2)
    matmul_blocked(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE][BK], b_tile[BK][TILE];
    unsigned thread = threadIdx.y * SIDE + threadIdx.x;
    int x = threadIdx.x, y = threadIdx.y;
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;

    float sums[WORK][WORK] = {};  // of every SIDE-th row and column, from (y, x)
    for (int start = 0; start < k; start += BK) {
#pragma unroll
        for (int pass = 0; pass < LOADS; pass++) {
            unsigned at = pass * THREADS + thread;
            a_tile[at / BK][at % BK] = load(a, m, k, top + at / BK, start + at % BK);
            b_tile[at / TILE][at % TILE] = load(b, k, n, start + at / TILE, left + at % TILE);
        }
        __syncthreads();  // below, each thread reads what the others wrote
#pragma unroll
        for (int step = 0; step < BK; step++) {
            float as[WORK], bs[WORK];
            for (int i = 0; i < WORK; i++) {
                as[i] = a_tile[i * SIDE + y][step];
                bs[i] = b_tile[step][i * SIDE + x];
            }
            for (int i = 0; i < WORK; i++)
                for (int j = 0; j < WORK; j++) sums[i][j] += as[i] * bs[j];
        }
        __syncthreads();  // the tiles must not be overwritten while someone still reads them
    }
#pragma unroll  // an array stays in registers only if the compiler knows every index
    for (int i = 0; i < WORK; i++)
#pragma unroll
        for (int j = 0; j < WORK; j++)
            store(c, m, n, top + i * SIDE + y, left + j * SIDE + x, sums[i][j]);
}
