// Launches whose blocks do unlike amounts of work. Each thread of a busy block makes atomics.
__global__ void one_block(int* count, int block, int rounds) {
    if (blockIdx.x == block)
        for (int i = 0; i < rounds; i++) atomicAdd(count, 1);
}

__global__ void first_threads(int* count, int n) {
    if (blockIdx.x * blockDim.x + threadIdx.x < n) atomicAdd(count, 1);
}

__global__ void triangle(int* count) {
    if (blockIdx.x <= blockIdx.y) atomicAdd(count, 1);
}

__global__ void diagonal(int* count) {
    if (blockIdx.x == blockIdx.y) atomicAdd(count, 1);
}

__global__ void left_and_bottom(int* count) {
    if (blockIdx.x == 0 || blockIdx.y == gridDim.y - 1) atomicAdd(count, 1);
}

__global__ void by_data(int* count, const int* rounds) {
    for (int i = 0; i < rounds[blockIdx.x]; i++) atomicAdd(count, 1);
}

__global__ void last_to_finish(int* count) {
    if (threadIdx.x == 0 && atomicAdd(count, 1) == gridDim.x - 1) count[1] = 1;
}
