// Evaluates each expression in RESULTS on the operands a, b and c, whose types are A, B and C.
// Launch: one thread per set of operands, in blocks of any size.
#include <cuda_fp16.h>

typedef long long i64;
typedef unsigned long long u64;
typedef signed char i8;
typedef unsigned char u8;

// An integer is widened, so that stray upper bits show. A float keeps its bits.
template <class T> __device__ i64 bits(T x) { return x; }
__device__ i64 bits(half x) { return __half_as_ushort(x); }
__device__ i64 bits(float x) { return __float_as_uint(x); }
__device__ i64 bits(double x) { return __double_as_longlong(x); }
__device__ i64 bits(half2 v) { return bits(v.x) | bits(v.y) << 16; }

// The size of a result that is a float, or else 0.
template <class T> constexpr int float_size = 0;
template <> constexpr int float_size<half> = 2;
template <> constexpr int float_size<float> = 4;
template <> constexpr int float_size<double> = 8;

// One instruction, whose result has the type T and the register class r.
#define PTX(T, r, instruction, ...)                     \
    [&] {                                               \
        T result;                                       \
        asm(instruction : "=" r(result) : __VA_ARGS__); \
        return result;                                  \
    }()

// What a call leaves in `cell`, which begins as a.
#define IN_MEMORY(place, call) \
    [&] {                      \
        A* cell = (A*)&place;  \
        *cell = a;             \
        call;                  \
        return *cell;          \
    }()
#define IN_GLOBAL(call) IN_MEMORY(scratch[i], call)
#define IN_SHARED(call) IN_MEMORY(shared_scratch[threadIdx.x], call)

// What a call leaves in `out`, a variable of the type T.
#define OUTPUT(T, call) \
    [&] {               \
        T out;          \
        call;           \
        return out;     \
    }()

#define RESULT(...)                                       \
    {                                                     \
        auto value = __VA_ARGS__;                         \
        results[row * n + i] = bits(value);               \
        float_sizes[row++] = float_size<decltype(value)>; \
    }

__global__ void evaluate(const A* all_a, const B* all_b, const C* all_c, i64* results,
                         int* float_sizes, i64* scratch, int n) {
    __shared__ i64 shared_scratch[1024];
    int i = blockIdx.x * blockDim.x + threadIdx.x, row = 0;
    if (i >= n) return;
    A a = all_a[i];
    B b = all_b[i];
    C c = all_c[i];
    RESULTS
}
