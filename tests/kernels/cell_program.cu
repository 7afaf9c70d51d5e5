// Prints its arguments and twice its input. Its first argument can make it go wrong.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FACTOR 2

__global__ void twice(int* y) { y[threadIdx.x] *= FACTOR; }

int main(int argc, char** argv) {
    const char* mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "status")) return 3;
    if (!strcmp(mode, "background")) return system("sleep 100 & echo $!");
    int value = 0, *on_device;
    scanf("%d", &value);
    cudaMalloc(&on_device, sizeof value);
    if (!strcmp(mode, "crash")) *on_device = 1;
    if (!strcmp(mode, "loop")) {
        puts("looping");
        while (true) value++;
    }
    cudaMemcpy(on_device, &value, sizeof value, cudaMemcpyHostToDevice);
    twice<<<1, strcmp(mode, "wide") ? 1 : 2>>>(on_device);
    cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost);
    cudaFree(on_device);
    for (int i = 1; i < argc; i++) printf("[%s]", argv[i]);
    printf(" %d\n", value);
}
