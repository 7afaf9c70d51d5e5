// A matrix as an array of row pointers, copied row by row, and what the runtime knows of pointers.
#include <stdio.h>
#define ROWS 3
#define COLS 4

__global__ void addIndex(int **m) { m[blockIdx.x][threadIdx.x] += 10 * blockIdx.x + threadIdx.x; }

void describe(const char *name, const void *p) {
    cudaPointerAttributes a;
    cudaPointerGetAttributes(&a, p);
    const char *types[] = {"unregistered", "host", "device", "managed"};
    printf("%s is %s memory\n", name, types[a.type]);
}

int main() {
    int *rows[ROWS], **table, line[COLS] = {100, 200, 300, 400}, *pinned, *managed;
    for (int r = 0; r < ROWS; r++) {
        cudaMalloc(&rows[r], sizeof line);
        cudaMemcpy(rows[r], line, sizeof line, cudaMemcpyHostToDevice);
    }
    cudaMalloc(&table, sizeof rows);
    cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice);
    addIndex<<<ROWS, COLS>>>(table);
    for (int r = 0; r < ROWS; r++) {
        cudaMemcpy(line, rows[r], sizeof line, cudaMemcpyDeviceToHost);
        printf("%d %d %d %d\n", line[0], line[1], line[2], line[3]);
    }
    cudaMallocHost(&pinned, 4);
    cudaMallocManaged(&managed, 4);
    describe("line", line);
    describe("a row's middle", rows[1] + 2);
    describe("pinned", pinned);
    describe("managed", managed);
    cudaDeviceReset();  // frees everything
}
