// One reduction for several types and operators.
#include <cstdint>
#include <iostream>
#include <limits>
#include <type_traits>
#include <vector>

struct Sum { template <class T> __device__ T operator()(T a, T b) const { return a + b; } };
struct Min { template <class T> __device__ T operator()(T a, T b) const { return b < a ? b : a; } };

template <typename T, int Block, typename Op>
__global__ void reduce(const T *in, std::size_t n, T identity, T *out, Op op) {
    static_assert(std::is_arithmetic<T>::value, "numbers only");
    extern __shared__ __align__(8) unsigned char raw[];
    T *s = reinterpret_cast<T *>(raw);
    T mine = identity;
    for (std::size_t i = threadIdx.x; i < n; i += Block) mine = op(mine, in[i]);
    s[threadIdx.x] = mine;
    for (int half = Block / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) s[threadIdx.x] = op(s[threadIdx.x], s[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) *out = s[0];
}

template <typename T, typename Op> T run(T scale, T identity, Op op) {
    std::vector<T> v;
    for (int i = 0; i < 1000; ++i) v.push_back(scale * (i * 37 % 101 + 2));
    T *d, result;
    cudaMalloc(&d, (v.size() + 1) * sizeof(T));
    cudaMemcpy(d, v.data(), v.size() * sizeof(T), cudaMemcpyHostToDevice);
    reduce<T, 128><<<1, 128, 128 * sizeof(T)>>>(d, v.size(), identity, d + v.size(), op);
    cudaMemcpy(&result, d + v.size(), sizeof(T), cudaMemcpyDeviceToHost);
    cudaFree(d);
    return result;
}

int main() {
    std::cout << run<int>(1, 0, Sum{}) << '\n'
              << run<std::uint64_t>(1ull << 33, 0, Sum{}) << '\n'
              << run<long long>(-3, 0, Min{}) << '\n'
              << run(0.1f, std::numeric_limits<float>::max(), Min{}) << '\n'
              << run(0.001, 0.0, Sum{}) << '\n';
}
