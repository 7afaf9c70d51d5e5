// c = a b, with a warp along one row of c, so that it shares a value of a and reads neighbours in
// b. a is m x k, b is k x n and c is m x n, all in C order.
// Launch: any 2D block, and enough of them to cover c, with x choosing the column.
__global__ void matmul_coalesced(const float* a, const float* b, float* c, int m, int n, int k) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m || col >= n) return;

    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[size_t(row) * k + i] * b[size_t(i) * n + col];
    c[size_t(row) * n + col] = sum;
}
