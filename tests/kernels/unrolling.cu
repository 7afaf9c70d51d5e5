// Each kernel adds up 100 elements, with a `#pragma unroll` that is not right before a `for`.
#define EACH(i) for (int i = 0; i < 100; i++)

extern "C" __global__ void before_a_condition(const int* x, int* sum) {
#pragma unroll FACTOR
#ifdef BACKWARDS
    for (int i = 99; i >= 0; i--) *sum += x[i];
#else
    for (int i = 0; i < 100; i++) *sum += x[i];
#endif
}
extern "C" __global__ void inside_a_condition(const int* x, int* sum) {
#if FACTOR > 1
#pragma unroll FACTOR
#else
#pragma unroll 1
#endif
    for (int i = 0; i < 100; i++) *sum += x[i];
}
extern "C" __global__ void before_a_macro(const int* x, int* sum) {
#pragma unroll FACTOR
    // clang-format off
    EACH(i) *sum += x[i];
    // clang-format on
}
extern "C" __global__ void before_no_loop(const int* x, int* sum) {
#pragma unroll
    int total = 0;
    EACH(i) total += x[i];
    *sum = total;
}

void on_the_host(const int* x, int* sum) {
#pragma unroll
    for (int i = 0; i < 100; i++) *sum += x[i];
}
