// Each kernel maps x[i] to y[i] through one feature of the language. Launch with one thread each.
#include <array>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cuComplex.h>
#include <cuda_fp16.h>
#include <cufft.h>
#include <limits>
#include <math_constants.h>

#define KERNEL(name) __global__ void name(const int* x, int* y)
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(collatz_steps) {
    int steps = 0;
    for (long long n = x[I] + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    y[I] = steps;
}
KERNEL(integers_of_128_bits) {
    __int128 wide = __int128(-0x1p80f * x[I]);
    y[I] = int(double(wide / (__int128(3) << 70)));
}
KERNEL(break_and_continue) {
    int sum = 0;
    for (int i = 0; i < 20; i++) {
        if ((i + x[I]) % 3 == 0) continue;
        for (int j = 0;; j++) {
            if (j > x[I] % 4) break;
            if (sum > 300) goto done;
            sum += i;
        }
    }
done:
    y[I] = sum;
}
KERNEL(switch_falls_through) {
    int value = 0;
    switch (x[I] % 8) {
        case 0: value += 1;
        case 1: value += 10; break;
        case 2: return (void)(y[I] = -1);
        case 3:
        case 4: value = 7; break;
        case 5: value = 50; break;
        default: value = 99;
    }
    y[I] = value;
}
KERNEL(jump_into_a_loop) {
    int n = x[I] % 7, sum = 0;
    if (n % 2) goto middle;
    while (n > 0) {
        sum += 100;
    middle:
        sum += n--;
    }
    y[I] = sum;
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL(recursion) { y[I] = fibonacci(x[I] % 9); }

struct Pair {
    int low;
    double high;
};
__device__ Pair digits(Pair p, int n) {
    int own[2] = {n % 10, n / 10};
    if (n == 0) return p;
    Pair rest = digits({p.low + 1, p.high}, own[1]);
    return {rest.low, rest.high + own[n < 0]};
}
KERNEL(recursion_with_structs) {
    Pair p = digits({0, 0}, x[I]);
    y[I] = 100 * p.low + p.high;
}

typedef int (*Operation)(int);
__device__ int twice(int n) { return 2 * n; }
__device__ __noinline__ int square(int n) { return n * n; }
__device__ Operation operations[] = {twice, square};
KERNEL(function_pointers) { y[I] = operations[x[I] % 2](x[I]); }

struct Shape { __device__ virtual int corners() const = 0; };
struct Triangle : Shape {
    __device__ int corners() const override { return 3; }
};
struct Square : Shape {
    __device__ int corners() const override { return 4; }
};
KERNEL(virtual_methods) {
    Triangle triangle;
    Square square;
    const Shape* shape = x[I] % 2 ? (const Shape*)&triangle : &square;
    y[I] = shape->corners();
}

template <int N, class F> __device__ __forceinline__ void repeat(F f) {
    if constexpr (N > 0) repeat<N - 1>(f), f(N);
}
KERNEL(templates_and_lambdas) {
    int sum = 0, scale = x[I];
    repeat<4>([&sum, scale](auto n) { sum += n * scale; });
    for (int extra : {1, 2}) sum += extra;
    y[I] = sum;
}
KERNEL(own_arrays) {
    char letters[7] = "gpulab";
    short counts[3][5] = {};
    double wide[3] = {0.5, 1.5, 2.5};
    counts[x[I] % 3][x[I] % 5] = -300;
    wide[x[I] % 3] *= 2;
    y[I] = letters[x[I] % 6] + counts[1][1] + wide[0] + wide[x[I] % 3];
}
KERNEL(unions_and_bit_fields) {
    union {
        uint32_t word;
        uint8_t bytes[4];
        struct {
            unsigned low : 3;
            int high : 5;
        } bits;
    } u;
    u.word = x[I] * 0x01020304u;
    y[I] = u.bytes[x[I] % 4] + u.bits.low + u.bits.high;
}
KERNEL(vectors) {
    float4 v = make_float4(x[I], 1, 2, 3), copy = v;
    uchar3 bytes = make_uchar3(255, x[I], 0);
    dim3 where = threadIdx;
    double2 pair = {copy.x, copy.w};
    static_assert(alignof(float4) == 16 && sizeof(float3) == 12 && alignof(uchar4) == 4);
    y[I] = pair.x * pair.y + bytes.x + where.y + warpSize;
}
KERNEL(halves) {
    half2 pair = __floats2half2_rn(x[I] % 50, 0.5f);
    pair = __hfma2(pair, __float2half2_rn(2), pair);
    __half sum = __low2half(pair) + __high2half(pair);
    sum += __float2half(0.5f);
    y[I] = __hgt(sum, __half(20)) ? __half2int_rz(sum) : -1;
}
KERNEL(volatile_halves) {
    __shared__ half tile[2][1024];
    volatile half *first = &tile[0][threadIdx.x], *second = &tile[1][threadIdx.x];
    *first = half(x[I]);
    *second = *first;
    half sum(*first), copy;
    copy = *second;
    y[I] = sum + copy;
}
KERNEL(complex_numbers) {
    cuFloatComplex z = make_cuFloatComplex(x[I], 2);
    y[I] = lroundf(cuCrealf(cuCdivf(cuCmulf(z, cuConjf(z)), make_cuComplex(1, 0))));
}
typedef cufftComplex Spectrum;
KERNEL(cufft_types) {
    Spectrum z = {cufftReal(x[I]), 1};
    cufftDoubleComplex wide = cuComplexFloatToDouble(cuCmulf(z, z));
    y[I] = cufftDoubleReal(wide.x + wide.y);
}
constexpr std::array<int, 3> WEIGHTS = {1, 10, 100};
KERNEL(standard_arrays) {
    std::array<std::array<int, WEIGHTS.size()>, 2> rows{};
    rows.back().fill(x[I]);
    rows[1][x[I] % 3] = 1;
    const auto copy = rows[1];
    constexpr int weight = WEIGHTS[1];
    int sum = *rows.front().data();
    for (int value : copy) sum += weight * value;
    y[I] = sum;
}
KERNEL(standard_names) {
    bool right = std::numeric_limits<int>::min() == INT_MIN && CUDART_INF_F > FLT_MAX &&
                 std::numeric_limits<float>::lowest() == -FLT_MAX && std::isnan(NAN) &&
                 std::numeric_limits<uint8_t>::max() == 255 && sqrt(4) == 2 && M_PI > 3.14 &&
                 offsetof(Pair, high) == 8 && sizeof(std::int64_t) == 8;
    int power;
    float whole;
    y[I] = right ? std::min(x[I], 9) + 8 * frexpf(48, &power) + power + 4 * modff(2.25f, &whole) +
                       whole
                 : -1;
}
KERNEL(copies_memory) {
    int many[40], again[40];
    memset(many, 0, sizeof many);
    many[x[I] % 40] = x[I];
    memcpy(again, many, (x[I] % 40 + 1) * sizeof(int));
    y[I] = again[x[I] % 40] + again[0];
}
KERNEL(inline_ptx) {
    int lane, value = 5;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    asm("{ .reg .pred p; setp.gt.s32 p, %1, 40; @p add.s32 %0, %0, 1; @!p neg.s32 %0, %0; }"
        : "+r"(value)
        : "r"(x[I]));
    y[I] = value + (lane != threadIdx.x % 32);
}

__constant__ int primes[] = {2, 3, 5, 7};
__device__ const char* words[] = {"no", "yes"};
KERNEL(tables) {
    static const short cubes[] = {0, 1, 8, 27};
    y[I] = primes[x[I] % 4] + cubes[x[I] % 4] + words[x[I] % 2][1];
}
KERNEL(pointer_to_any_space) {
    __shared__ int tile[1024];
    int own[2] = {-1, -2};
    tile[threadIdx.x] = 1000;
    const int* choices[] = {x + I, tile + threadIdx.x, own + 1, primes + 3};
    y[I] = *choices[x[I] % 4];
}
