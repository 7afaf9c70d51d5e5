#include <stdio.h>

__global__ void add(int *a, int *b, int *c) { *c = *a + *b; }

int main(int argc, char **argv) {
    int a, b, c;          // host copies
    int *d_a, *d_b, *d_c; // device copies
    int size = sizeof(int);

    if (argc != 3) {
        printf("usage: add A B\n");
        return 2;
    }
    a = atoi(argv[1]);  // no stdlib.h: nvcc brings it in
    b = atoi(argv[2]);

    cudaMalloc((void **)&d_a, size);
    cudaMalloc((void **)&d_b, size);
    cudaMalloc((void **)&d_c, size);
    cudaMemcpy(d_a, &a, size, cudaMemcpyHostToDevice);
    cudaMemcpy(d_b, &b, size, cudaMemcpyHostToDevice);
    add<<<1,1>>>(d_a, d_b, d_c);
    cudaMemcpy(&c, d_c, size, cudaMemcpyDeviceToHost);
    printf("%d + %d = %d\n", a, b, c);

    cudaFree(d_a); cudaFree(d_b); cudaFree(d_c);
    return 0;
}
