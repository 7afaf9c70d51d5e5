// One warp makes one access, to the elements that the host names. A negative index sits out.
struct Pattern { int index[32]; };

template <class T> __global__ void shared_load(Pattern pattern, T* data) {
    extern __shared__ __align__(128) char memory[];
    int i = pattern.index[threadIdx.x];
    if (i >= 0) data[threadIdx.x] = reinterpret_cast<T*>(memory)[i];
}
template <class T> __global__ void shared_store(Pattern pattern, T* data) {
    extern __shared__ __align__(128) char memory[];
    int i = pattern.index[threadIdx.x];
    if (i >= 0) reinterpret_cast<T*>(memory)[i] = data[threadIdx.x];
}
template <class T> __global__ void global_copy(Pattern pattern, T* data) {
    int i = pattern.index[threadIdx.x];
    if (i >= 0) data[i + 1024] = data[i];
}
