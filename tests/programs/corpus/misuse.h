// Prints what a call returns, and what it leaves as the last error.
#include <stdio.h>
#include <string.h>

static void show(const char *what, cudaError_t error) {
    cudaError_t peeked = cudaPeekAtLastError(), first = cudaGetLastError(), second = cudaGetLastError();
    printf("%s -> %d %s \"%s\"; last %d %d %d\n", what, error, cudaGetErrorName(error), cudaGetErrorString(error), peeked, first, second);
    fflush(stdout);
}

#define SHOW(call) show(#call, call)
#define SHOW_LAUNCH(...) do { __VA_ARGS__; show(#__VA_ARGS__, cudaPeekAtLastError()); } while (0)
