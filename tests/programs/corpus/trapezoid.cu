// The trapezoidal rule, with a function chosen through a device function pointer.
#include <stdio.h>

typedef double (*Function)(double);
__device__ double circle(double x) { return 4.0 / (1.0 + x * x); }
__device__ double bell(double x) { return exp(-pow(x, 2)); }
__device__ Function functions[] = {circle, bell};

__global__ void integrate(int which, double a, double h, int n, double *sum) {
    int i = blockDim.x * blockIdx.x + threadIdx.x;
    if (i <= n) atomicAdd(sum, functions[which](a + i * h) * (i == 0 || i == n ? h / 2 : h));
}

int main(int argc, char *argv[]) {
    int n = argc > 1 ? atoi(argv[1]) : 1000;
    double *sum;
    cudaMallocManaged(&sum, sizeof(double));
    for (int which = 0; which < 2; which++) {
        *sum = 0;
        integrate<<<n / 64 + 1, 64>>>(which, 0, 1.0 / n, n, sum);
        cudaDeviceSynchronize();
        printf("With n = %d, integral %d is %.10lf\n", n, which, *sum);
    }
    cudaFree(sum);
    return 0;
}
