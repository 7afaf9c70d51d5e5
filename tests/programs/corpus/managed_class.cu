// Objects that live in managed memory, and a vector with a managed allocator.
#include <iostream>
#include <vector>

struct Managed {
    void *operator new(size_t bytes) { void *p; cudaMallocManaged(&p, bytes); return p; }
    void operator delete(void *p) { cudaFree(p); }
};

template <class T> struct ManagedAllocator {
    using value_type = T;
    T *allocate(size_t n) { T *p; cudaMallocManaged(&p, n * sizeof(T)); return p; }
    void deallocate(T *p, size_t) { cudaFree(p); }
    bool operator==(const ManagedAllocator &) const { return true; }
    bool operator!=(const ManagedAllocator &) const { return false; }
};

class Polynomial : public Managed {
    double *coefficients;
    int count;
public:
    Polynomial(std::initializer_list<double> list) : count(0) {
        cudaMallocManaged(&coefficients, list.size() * sizeof(double));
        for (double c : list) coefficients[count++] = c;
    }
    ~Polynomial() { cudaFree(coefficients); }
    __host__ __device__ double operator()(double x) const {
        double y = 0;
        for (int i = 0; i < count; i++) y = y * x + coefficients[i];
        return y;
    }
};

__global__ void evaluate(const Polynomial &p, double *x) { x[threadIdx.x] = p(x[threadIdx.x]); }

int main() {
    Polynomial *p = new Polynomial{0.5, -2, 1.25};
    std::vector<double, ManagedAllocator<double>> x;
    for (int i = 0; i < 6; i++) x.push_back(i * 0.7);
    evaluate<<<1, x.size()>>>(*p, x.data());
    cudaDeviceSynchronize();
    for (auto y : x) std::cout << y << " ";
    std::cout << "\non the host: " << (*p)(3.5) << std::endl;
    delete p;
}
