// Counts the letters of standard input, with a private histogram per block.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define NUM_BINS 26

__global__ void histo_kernel(const unsigned char *text, long size, unsigned int *histo) {
    __shared__ unsigned int mine[NUM_BINS];
    if (threadIdx.x < NUM_BINS) mine[threadIdx.x] = 0u;
    __syncthreads();
    for (long i = threadIdx.x + blockIdx.x * blockDim.x; i < size; i += blockDim.x * gridDim.x) {
        int letter = text[i] - 'a';
        if (letter >= 0 && letter < NUM_BINS) atomicAdd(&(mine[letter]), 1);
    }
    __syncthreads();
    if (threadIdx.x < NUM_BINS) atomicAdd(&(histo[threadIdx.x]), mine[threadIdx.x]);
}

int main() {
    char text[4096];
    long size = 0;
    for (int c; size < 4096 && (c = getchar()) != EOF;) text[size++] = tolower(c);

    unsigned char *d_text;
    unsigned int *d_histo, histo[NUM_BINS];
    cudaMalloc((void **)&d_text, size);
    cudaMalloc((void **)&d_histo, sizeof(histo));
    cudaMemcpy(d_text, text, size, cudaMemcpyHostToDevice);
    cudaMemset(d_histo, 0, sizeof(histo));
    histo_kernel<<<2, 32>>>(d_text, size, d_histo);
    cudaMemcpy(histo, d_histo, sizeof(histo), cudaMemcpyDeviceToHost);
    for (int i = 0; i < NUM_BINS; i++) printf("%c=%u%c", 'a' + i, histo[i], i % 13 == 12 ? '\n' : ' ');
    cudaFree(d_text);
    cudaFree(d_histo);
    return 0;
}
