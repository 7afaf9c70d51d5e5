// A buffer that frees itself, errors as exceptions, and a global that outlives main.
#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

void check(cudaError_t e) {
    if (e != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(e));
}

template <class T> class DeviceBuffer {
    struct Free { void operator()(T *p) const noexcept { cudaFree(p); } };
    std::unique_ptr<T, Free> data_;
    std::size_t size_;
public:
    explicit DeviceBuffer(std::size_t n) : size_(n) {
        T *p;
        check(cudaMalloc(&p, n * sizeof(T)));
        data_.reset(p);
    }
    T *get() const { return data_.get(); }
    void upload(const std::vector<T> &v) { check(cudaMemcpy(get(), v.data(), size_ * sizeof(T), cudaMemcpyHostToDevice)); }
    std::vector<T> download() const {
        std::vector<T> v(size_);
        check(cudaMemcpy(&v[0], get(), size_ * sizeof(T), cudaMemcpyDeviceToHost));
        return v;
    }
};

DeviceBuffer<double> results(100);

template <typename In, typename Out> __global__ void reciprocal(const In *in, Out *out) { out[threadIdx.x] = Out(1) / in[threadIdx.x]; }

int main() try {
    std::vector<short> numbers(100);
    std::iota(numbers.begin(), numbers.end(), 1);
    DeviceBuffer<short> in(numbers.size());
    in.upload(numbers);
    reciprocal<<<1, 100>>>(in.get(), results.get());
    auto v = results.download();
    std::cout << "H(100) = " << std::accumulate(v.begin(), v.end(), 0.0) << '\n';
    DeviceBuffer<char> tooLarge(1ULL << 46);
} catch (const std::exception &e) {
    std::cout << e.what() << std::endl;
    return 4;
}
