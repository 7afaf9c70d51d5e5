// A fully connected layer: y = x w^T + bias, with ReLU on request.
// x is rows x inputs, w is outputs x inputs as in PyTorch, and y is rows x outputs.
// Launch: block (TILE, TILE), grid (tiles of rows, tiles of outputs).
constexpr int TILE = 16;

__global__ void dense(const float* x, const float* w, const float* bias, float* y, int rows,
                      int inputs, int outputs, bool relu) {
    __shared__ float x_tile[TILE][TILE];
    __shared__ float w_tile[TILE][TILE + 1];  // read by columns: the spare one avoids bank conflicts
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.x * TILE + ty, first_output = blockIdx.y * TILE;

    float sum = 0;
    for (int start = 0; start < inputs; start += TILE) {
        int k = start + tx;
        x_tile[ty][tx] = row < rows && k < inputs ? x[size_t(row) * inputs + k] : 0;
        bool has_weight = first_output + ty < outputs && k < inputs;
        w_tile[ty][tx] = has_weight ? w[size_t(first_output + ty) * inputs + k] : 0;
        __syncthreads();  // below, each thread reads what the others wrote
        for (int i = 0; i < TILE; i++) sum += x_tile[ty][i] * w_tile[tx][i];
        __syncthreads();  // the tiles must not be overwritten while someone still reads them
    }

    int output = first_output + tx;
    if (row >= rows || output >= outputs) return;
    sum += bias[output];
    y[size_t(row) * outputs + output] = relu && sum < 0 ? 0 : sum;
}
