// __shared__ variables whose types have constructors, which never run.
// Each kernel that is not marked reverses x into y. Launch with one block of N threads.
#define KERNEL(name) __global__ void name(const float* x, float* y)
#define T threadIdx.x
constexpr int N = 64;

struct Vec3 {
    float x, y, z;
    __device__ Vec3(float x = 0, float y = 0, float z = 0) : x(x), y(y), z(z) {}
};
template <class Real, class Imaginary> struct Complex {
    Real real = 1;
    Imaginary imaginary = 0;
};

KERNEL(array_of_structs) {
    __shared__ Vec3 s[N];
    s[T] = Vec3(0, x[T]);
    __syncthreads();
    y[T] = s[N - 1 - T].y;
}
KERNEL(several_in_one_declaration) {
    // clang-format off
    static __shared__ Complex<float, double> rows[2][N / 2],
        last, *chosen;
    // clang-format on
    __shared__ int count;
    static_assert(sizeof rows == 16 * N && sizeof last == 16);
    rows[T / 32][T % 32].real = x[T];
    if (T == 0) last = {}, chosen = &last, count = N;
    __syncthreads();
    y[T] = chosen->real * rows[1 - T / 32][(count - 1 - T) % 32].real;
}
KERNEL(aligned_and_in_a_lambda) {
    if (x) {
        __shared__ char first;
        Vec3 __shared__ s[N] __align__(64);
        auto put = [](float value) { s[T].x = value; };
        auto get = [=](int i) { return s[i].x; };
        put(x[T]);
        __syncthreads();
        y[T] = get(N - 1 - T) + size_t(s) % 64;
    }
}
KERNEL(beside_dynamic_memory) {
    extern __shared__ Vec3 dynamic[];
    __shared__ struct { float value = 0; } fixed[N];
    dynamic[T].z = x[T];
    fixed[T].value = dynamic[T].z;
    __syncthreads();
    y[T] = fixed[N - 1 - T].value;
}

namespace tools {
template <class Value, int SIZE> __device__ Value reversed(Value own) {
    __shared__ Value s[SIZE];
    s[T] = own;
    __syncthreads();
    return s[SIZE - 1 - T];
}
}  // namespace tools
KERNEL(in_a_template) { y[T] = tools::reversed<Vec3, N>(x[T]).x * tools::reversed<int, N>(1); }

KERNEL(trusts_the_constructor) {
    __shared__ Vec3 sums[2][N];
    y[T] = sums[1][T].x;  // wrong: nothing has set it
}
