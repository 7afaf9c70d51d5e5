// c = a b, through tiles in shared memory, so that each value is fetched once per block, not once
// per thread. a is m x k, b is k x n and c is m x n, all in C order.
// Launch: block (TILE, TILE), one block per tile of c, with x along its columns.
#ifndef TILE
#define TILE 16
#endif

__global__ void matmul_tiled(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;

    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        // Beyond the edges, zeros add nothing to the sum.
        a_tile[y][x] = row < m && start + x < k ? a[size_t(row) * k + start + x] : 0;
        b_tile[y][x] = start + y < k && col < n ? b[size_t(start + y) * n + col] : 0;
        __syncthreads();  // below, each thread reads what the others wrote
        for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();  // the tiles must not be overwritten while someone still reads them
    }
    if (row < m && col < n) c[size_t(row) * n + col] = sum;
}
