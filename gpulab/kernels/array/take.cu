// out[o][j][i] = x[o][indices[j]][i]. A negative index counts from the end.
// Launch: one thread per element of out.
template <class T>
__global__ void take(const T* x, const long long* indices, T* out, long long size, long long length,
                     long long count, long long inner) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size) return;
    long long index = indices[i / inner % count], outer = i / inner / count;
    out[i] = x[(outer * length + (index < 0 ? index + length : index)) * inner + i % inner];
}
