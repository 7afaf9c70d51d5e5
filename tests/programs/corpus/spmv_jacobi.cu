// Jacobi iteration on a sparse matrix, until the largest change is small.
#include <cstdio>
#include <utility>
#include <vector>

template <typename T> T *upload(const std::vector<T> &v) {
    T *p;
    cudaMalloc(&p, v.size() * sizeof(T));
    cudaMemcpy(p, v.data(), v.size() * sizeof(T), cudaMemcpyHostToDevice);
    return p;
}

__global__ void jacobi(int n, const int *rowPtr, const int *cols, const float *vals, const float *x, float *next, float *change) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    float rest = 1.0f, diagonal = 1.0f;
    for (int e = rowPtr[row]; e < rowPtr[row + 1]; ++e)
        if (cols[e] == row) diagonal = vals[e];
        else rest -= vals[e] * x[cols[e]];
    next[row] = rest / diagonal;
    atomicMax((int *)change, __float_as_int(fabsf(next[row] - x[row])));  // positive floats sort as integers
}

int main() {
    const int n = 150;
    std::vector<int> rowPtr{0}, cols;
    std::vector<float> vals, x(n, 0.0f);
    for (int r = 0; r < n; ++r) {
        for (int c = r - 1; c <= r + 1; ++c)
            if (c >= 0 && c < n) cols.push_back(c), vals.push_back(c == r ? 4.0f : -1.0f);
        rowPtr.push_back(cols.size());
    }
    auto dRowPtr = upload(rowPtr), dCols = upload(cols);
    auto dVals = upload(vals), dX = upload(x), dNext = upload(x), dChange = upload(std::vector<float>(1));
    int iterations = 0;
    for (float change = 1; change > 1e-4f; ++iterations) {
        cudaMemset(dChange, 0, sizeof(float));
        jacobi<<<2, 96>>>(n, dRowPtr, dCols, dVals, dX, dNext, dChange);
        cudaMemcpy(&change, dChange, sizeof(float), cudaMemcpyDeviceToHost);
        std::swap(dX, dNext);
    }
    cudaMemcpy(x.data(), dX, n * sizeof(float), cudaMemcpyDeviceToHost);
    printf("%d iterations: %.5f %.5f\n", iterations, x.front(), x[n / 2]);
    for (void *p : std::vector<void *>{dRowPtr, dCols, dVals, dX, dNext, dChange}) cudaFree(p);
}
