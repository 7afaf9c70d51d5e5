// With -DNAME, the line marked "NAME:" does not compile.
int on_the_host(int x) { return x; }
int host_variable = 3;
template <class T> __device__ int member_of(T value) {
#ifdef in_a_template
    return value.missing;  // in_a_template:
#endif
    return 0;
}
#ifdef forgotten_global
void no_kernel(int* y) { y[threadIdx.x] = 1; }  // forgotten_global:
#endif

__global__ void kernel(int* y, int n) {
    y[0] = member_of(n);
#if defined(undeclared)
    // clang-format off
	y[0] = missing; printf("a new value");  // undeclared:
    // clang-format on
#elif defined(host_function)
    y[0] = on_the_host(1);  // host_function:
#elif defined(host_data)
    y[0] = host_variable;  // host_data:
#elif defined(variable_length)
    float values[n];  // variable_length:
#elif defined(warp_size_as_constant)
    __shared__ float values[warpSize];  // warp_size_as_constant:
#elif defined(removed_shuffle)
    y[0] = __shfl_down(n, 1);  // removed_shuffle:
#elif defined(missing_header)
#include "no_such_header.h"  // missing_header:
#endif
}
