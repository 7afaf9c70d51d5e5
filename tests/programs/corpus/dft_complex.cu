// A discrete Fourier transform with cuComplex, on both sides.
#include <stdio.h>
#include <math.h>
#include <cuComplex.h>
#define N 64

__global__ void dft(const cuFloatComplex *in, cuFloatComplex *out) {
    int k = threadIdx.x;
    cuFloatComplex sum = make_cuFloatComplex(0, 0);
    for (int t = 0; t < N; t++) {
        float s, c;
        sincosf(-2 * M_PI * (k * t % N) / N, &s, &c);
        sum = cuCaddf(sum, cuCmulf(in[t], make_cuComplex(c, s)));
    }
    out[k] = sum;
}

int main() {
    cuComplex x[N], *in, *out;
    for (int t = 0; t < N; t++) x[t] = make_cuComplex(cos(2 * M_PI * 3 * t / N + 0.5) + 0.25 * sin(2 * M_PI * 10 * t / N + 1), 0);
    cudaMalloc(&in, sizeof x);
    cudaMalloc(&out, sizeof x);
    cudaMemcpy(in, x, sizeof x, cudaMemcpyHostToDevice);
    dft<<<1, N>>>(in, out);
    cudaMemcpy(x, out, sizeof x, cudaMemcpyDeviceToHost);
    for (int k = 0; k < N; k++)
        if (cuCabsf(x[k]) > 0.1f) printf("bin %2d: (%.3f, %.3f), size %.3f\n", k, cuCrealf(x[k]), cuCimagf(x[k]), cuCabsf(x[k]));
    cudaFree(in);
    cudaFree(out);
}
