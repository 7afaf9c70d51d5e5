// A complete program in the manner of a textbook, with host code of many kinds around its kernels.
#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "cuda_runtime.h"
#include "device_launch_parameters.h"
#include <helper_cuda.h>
#include "headers/scale.cuh"
#include "headers/scale.cuh"
#ifdef _NEVER_DEFINED
#include "headers/factor.h"
#include "absent.h"
#endif

using namespace std;
using std::vector;

#define CHECK(call)                                                      \
    {                                                                    \
        const cudaError_t error = call; /* it's checked */               \
        if (error != cudaSuccess) printf("%s: %s }\n", #call, __FILE__); \
    }
#define BOTH __host__ __device__
#define DEFINE_FILL(name, value) \
    __global__ void name(int* y) { y[threadIdx.x] = value; }

const int OFFSET = 100, UNUSED = 1'000;
const char* TITLE = "a { program";
static const string NAME = R"(raw ) " { )";
float *h_a = NULL, table[3] = {1, 2, 3};
cudaEvent_t started;
dim3 threads(16, 16);
typedef vector<float> Floats;
const int BLOCKS = (int)ceil(OFFSET / 256.0);
const std::vector<int> SIZES = {OFFSET, 2 * OFFSET};
const std::string mode = "also the name of a local in the kernel";
constexpr dim3 TILE(16, 16);
template <class T> using List = std::vector<T>;
namespace fs = std::filesystem;
#define LAUNCHER(name) \
    void launch_##name(int* y) { name<<<1, 1>>>(y); }
enum Mode { PLAIN, SHIFTED };

struct Timer {
    cudaEvent_t start;
    timeval wall;
    Timer() : start{0}, wall{} { cudaEventCreate(&start); }
    ~Timer();
};
Timer::~Timer() { cudaEventDestroy(start); }

class Counter {
    int value;

public:
    BOTH explicit Counter(int value) : value{value} {}
    BOTH Counter operator+(const Counter& other) const { return Counter(value + other.value); }
    void save(const std::string& path) const;
    friend ostream& operator<<(ostream&, const Counter&);
    __device__ int get() const { return value; }
    void print(ostream& stream = cout) const { stream << value; }
    bool operator<(const Counter& other) const { return to_string(value) < to_string(other.value); }
};

template <typename T, int N = 2> constexpr T times(T x) { return N * x; }
template <typename T> void check(T result, const char* where = "") { cerr << result << where; }
void fill_on_host(Floats& values, int n);

extern "C" {
__global__ void transform(const int* x, int* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    assert(n > 0);
    Mode mode = SHIFTED;
    y[i] = (Counter(scaled(x[i])) + Counter(mode * OFFSET)).get() + times(min(n, 1));  // overrun
}
void launch(int* x, int* y) { transform<<<1, 4>>>(x, y, 4); }
}

DEFINE_FILL(fill_seven, 7)
LAUNCHER(fill_seven)

// What the compiler calls by itself must not vanish with the host code.
struct Doubled {
    int value;
    Doubled(int given) : value(2 * given) {}
    virtual void show() { std::cout << value; }
};
template <class T> __device__ T clamp(T x, T low, T high) { return min(max(x, low), high); }
#ifdef _NEVER_DEFINED
__global__ void fill_doubled(double* y) {
#else
__global__ void fill_doubled(int* y) {
#endif
    register int lane, größe = clamp(99, 0, 3);
    asm("mov.u32 %0, %laneid;" : "=r"(lane));
#pragma unroll
    y[lane] = Doubled{größe}.value + sizeof(Doubled) + (CUDA_VERSION < 9000);
}
#if 0
void unfinished() {
#endif

int main(int argc, char** argv) {
#define LATE 11
    Floats values(10);
    CHECK(cudaMalloc((void**)&h_a, 40));
    auto now = std::chrono::steady_clock::now();
    auto on_device = [=] __device__(int i) { return threadIdx.x + i; };
    for (int blockIdx = 0; blockIdx < 2; blockIdx++) transform<<<1, 1>>>(0, 0, 0);
    if (argv[0][0] == '}') return EXIT_FAILURE;
}

namespace tools {
static __global__ void fill_late(int* y) { y[threadIdx.x] = LATE; }
}  // namespace tools
namespace {
__global__ void fill_hidden(int* y) { y[threadIdx.x] = 13; }
}  // namespace
