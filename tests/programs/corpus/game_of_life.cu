#include <stdio.h>
#include <stdbool.h>
#define SIZE 8

typedef bool Row[SIZE];

__global__ void generation(Row *now, Row *next) {
    int x = threadIdx.x, y = threadIdx.y, alive = -now[y][x];
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) alive += now[(y + dy + SIZE) % SIZE][(x + dx + SIZE) % SIZE];
    next[y][x] = alive == 3 || (alive == 2 && now[y][x]);
}

int main() {
    Row board[SIZE] = {{0, 1, 0}, {0, 0, 1}, {1, 1, 1}}, *d[2];
    for (int i = 0; i < 2; i++) cudaMalloc((void **)&d[i], sizeof board);
    cudaMemcpy(d[0], board, sizeof board, cudaMemcpyHostToDevice);
    for (int t = 0; t < 10; t++) {
        // The launch as a plain call, without the angle brackets.
        void *args[] = {&d[t % 2], &d[1 - t % 2]};
        cudaLaunchKernel((void *)generation, dim3(1), dim3(SIZE, SIZE), args, 0, NULL);
    }
    cudaMemcpy(board, d[0], sizeof board, cudaMemcpyDeviceToHost);
    for (int y = 0; y < SIZE; y++) {
        for (int x = 0; x < SIZE; x++) putchar(board[y][x] ? '#' : '.');
        putchar('\n');
    }
    cudaFree(d[0]);
    cudaFree(d[1]);
}
