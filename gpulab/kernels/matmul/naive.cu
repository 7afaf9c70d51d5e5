// c = a b, with one thread for each element of c.
// a is m x k, b is k x n and c is m x n, all in C order.
// Launch: any 2D block, and enough of them to cover c, with x choosing the row.
__global__ void matmul_naive(const float* a, const float* b, float* c, int m, int n, int k) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m || col >= n) return;

    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[size_t(row) * k + i] * b[size_t(i) * n + col];
    c[size_t(row) * n + col] = sum;
}
