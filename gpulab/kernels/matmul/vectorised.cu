// c = a b, moving four floats at a time, so that few instructions are left that are not
// multiply-adds. a is m x k, b is k x n and c is m x n, all in C order.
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
constexpr int LOADS = TILE * BK / THREADS / 4;
static_assert(2 * (SIDE / 2) * WORK == TILE, "2 * WORK must divide TILE");
static_assert(WORK % 4 == 0 && BK % 4 == 0, "WORK and BK must be multiples of 4");
static_assert(4 * LOADS * THREADS == TILE * BK, "every thread must load an equal share of a tile");

__device__ float4& as_float4(float* first) { return *reinterpret_cast<float4*>(first); }

// A float4 must start at a multiple of 16 bytes. Where rows do not, their floats move one by one.
__device__ bool rows_are_aligned(const float* matrix, int cols) {
    return cols % 4 == 0 && size_t(matrix) % 16 == 0;
}

// Beyond the edges, zeros add nothing to a sum.
__device__ void load(const float* matrix, int rows, int cols, int row, int col, float* values) {
    as_float4(values) = {};
    if (row >= rows || col >= cols) return;
    const float* first = matrix + size_t(row) * cols + col;
    if (rows_are_aligned(matrix, cols)) as_float4(values) = *reinterpret_cast<const float4*>(first);
    else
        for (int i = 0; i < 4; i++)
            if (col + i < cols) values[i] = first[i];
}

__device__ void store(float* matrix, int rows, int cols, int row, int col, float* values) {
    if (row >= rows || col >= cols) return;
    float* first = matrix + size_t(row) * cols + col;
    if (rows_are_aligned(matrix, cols)) as_float4(first) = as_float4(values);
    else
        for (int i = 0; i < 4; i++)
            if (col + i < cols) first[i] = values[i];
}

// The bounds leave registers for two blocks per SM: one computes while the other waits for loads.
__global__ void __launch_bounds__(THREADS, 2)
    matmul_vectorised(const float* a, const float* b, float* c, int m, int n, int k) {
    // a's tile is transposed, so a thread's rows are contiguous. Padding lessens bank conflicts.
    __shared__ __align__(16) float a_tile[BK][TILE + 4], b_tile[BK][TILE];
    unsigned thread = threadIdx.y * SIDE + threadIdx.x;
    // A float4 load from shared memory takes half the wavefronts if lanes share their addresses in
    // pairs. So consecutive threads alternate between two rows:   0 2 4 ...
    //                                                             1 3 5 ...
    int x = thread / 2 % SIDE, y = thread / 2 / SIDE * 2 + thread % 2;
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;

    __align__(16) float sums[WORK][WORK] = {};  // every SIDE-th 4 x 4 sub-tile, from (y, x)
    for (int start = 0; start < k; start += BK) {
        __align__(16) float a_staged[LOADS][4], b_staged[LOADS][4];
#pragma unroll
        for (int pass = 0; pass < LOADS; pass++) {  // issue all loads before using any
            unsigned offset = 4 * (pass * THREADS + thread);
            load(a, m, k, top + offset / BK, start + offset % BK, a_staged[pass]);
            load(b, k, n, start + offset / TILE, left + offset % TILE, b_staged[pass]);
        }
#pragma unroll
        for (int pass = 0; pass < LOADS; pass++) {
            unsigned offset = 4 * (pass * THREADS + thread);
            for (int i = 0; i < 4; i++) a_tile[offset % BK + i][offset / BK] = a_staged[pass][i];
            as_float4(&b_tile[offset / TILE][offset % TILE]) = as_float4(b_staged[pass]);
        }
        __syncthreads();  // below, each thread reads what the others wrote
#pragma unroll
        for (int step = 0; step < BK; step++) {
            __align__(16) float a_fragment[WORK], b_fragment[WORK];
            for (int i = 0; i < WORK; i += 4) {
                as_float4(&a_fragment[i]) = as_float4(&a_tile[step][i * SIDE + 4 * y]);
                as_float4(&b_fragment[i]) = as_float4(&b_tile[step][i * SIDE + 4 * x]);
            }
            for (int i = 0; i < WORK; i++)
                for (int j = 0; j < WORK; j++) sums[i][j] += a_fragment[i] * b_fragment[j];
        }
        __syncthreads();  // the tiles must not be overwritten while someone still reads them
    }
#pragma unroll  // an array stays in registers only if the compiler knows every index
    for (int i = 0; i < WORK; i++)
#pragma unroll
        for (int j = 0; j < WORK; j += 4)
            store(c, m, n, top + i / 4 * 4 * SIDE + 4 * y + i % 4, left + j * SIDE + 4 * x,
                  &sums[i][j]);
}
