// Breadth-first search by frontiers, on a graph in CSR form inside a struct.
#include <stdio.h>
#include <limits.h>

struct Graph { unsigned vertices; unsigned *starts; unsigned *targets; };

__global__ void expand(Graph g, unsigned *level, const unsigned *frontier, unsigned count, unsigned *next, unsigned *nextCount, unsigned depth) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    for (unsigned e = g.starts[frontier[i]]; e < g.starts[frontier[i] + 1]; ++e)
        if (atomicCAS(&level[g.targets[e]], UINT_MAX, depth) == UINT_MAX) next[atomicAdd(nextCount, 1)] = g.targets[e];
}

int main() {
    const unsigned V = 200;
    unsigned starts[V + 1], targets[2 * V], *level, *frontier[2], *nextCount, count = 1;
    for (unsigned v = 0; v <= V; v++) starts[v] = 2 * v;
    for (unsigned v = 0; v < V; v++) { targets[2 * v] = (v + 1) % V; targets[2 * v + 1] = (3 * v + 2) % V; }
    Graph g = {V};
    cudaMalloc(&g.starts, sizeof starts);
    cudaMalloc(&g.targets, sizeof targets);
    cudaMalloc(&level, (3 * V + 1) * sizeof(unsigned));  // one allocation, in four parts
    frontier[0] = level + V; frontier[1] = level + 2 * V; nextCount = level + 3 * V;
    cudaMemcpy(g.starts, starts, sizeof starts, cudaMemcpyHostToDevice);
    cudaMemcpy(g.targets, targets, sizeof targets, cudaMemcpyHostToDevice);
    cudaMemset(level + 1, 0xff, (V - 1) * sizeof(unsigned));
    cudaMemset(level, 0, sizeof(unsigned));
    cudaMemset(frontier[0], 0, sizeof(unsigned));
    for (unsigned depth = 1; count > 0; depth++) {
        cudaMemset(nextCount, 0, sizeof(unsigned));
        expand<<<(count + 31) / 32, 32>>>(g, level, frontier[(depth + 1) % 2], count, frontier[depth % 2], nextCount, depth);
        cudaMemcpy(&count, nextCount, sizeof(unsigned), cudaMemcpyDeviceToHost);
        printf("level %u: %u vertices\n", depth, count);
    }
    cudaFree(g.starts); cudaFree(g.targets); cudaFree(level);
}
