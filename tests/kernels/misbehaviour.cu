// Only `store`, `hello`, `formats` and `expects_positive` may be launched on a GPU.
__constant__ int table[4];

__global__ void store(int* y) {
    y[blockIdx.x * blockDim.x + threadIdx.x] = 1;  // store:
}
__global__ void tile_overrun(int* y) {
    __shared__ int tile[4][8];
    tile[threadIdx.y][threadIdx.x] = 1;  // tile_overrun:
}
__global__ void dynamic_overrun(int* y) {
    extern __shared__ float dynamic[];
    dynamic[threadIdx.x] = 1;  // dynamic_overrun:
}
__global__ void table_overrun(int* y) { *y = table[threadIdx.x]; }  // table_overrun:
__global__ void table_write(int* y) { *(int*)&table[0] = 1; }  // table_write:
__global__ void wild(int* y) { *(int*)(0xdeadbeef0000ULL + y[0]) = 1; }  // wild:
__global__ void atomic_overrun(int* y) { atomicAdd(y + threadIdx.x, 1); }  // atomic_overrun:
// clang-format off
__global__ void constant_index(int* y) { int own[4] = {}; *y = own[4]; }  // constant_index:
// clang-format on
__global__ void bad_string(int* y) { printf("%s", (char*)8); }  // bad_string:
__global__ void bad_call(int* y) { ((void (*)())y)(); }  // bad_call:
__global__ void traps(int* y) { __trap(); }  // traps:
__device__ int deeper(int n) { return deeper(n + 1) + 1; }  // endless_recursion:
__global__ void endless_recursion(int* y) { *y = deeper(0); }
__device__ int greedy(int n) {
    int scratch[100000];
    scratch[n] = n;
    return greedy(n + 1) + scratch[n];  // stack_overflow:
}
__global__ void stack_overflow(int* y) { *y = greedy(0); }
__global__ void unset_pointer(int* y) {
    int* p;
    if (threadIdx.x == 0) p = y;
    *p = 1;  // unset_pointer:
}
__global__ void dereference(int** pointers) { **pointers = 1; }

__global__ void empty_loop(int* y) {
    while (true) {}  // empty_loop:
}
__global__ void outer_loop(int* y) {
    while (y[0] >= 0) {  // outer_loop:
        for (int i = 0; i < 50; i++) y[1] = i;
    }
}
__global__ void lock_never_released(int* y) {
    while (atomicCAS(y, 0, 1) != 0) {}  // lock_never_released:
    __syncthreads();
}
__global__ void one_thread_does_all(int* y, int n) {
    for (int i = 0; i < n; i++) y[i] = i;
}
__global__ void hungry(float* y) {
    float own[4096];
    own[threadIdx.x] = blockIdx.x;
    if (blockIdx.x == gridDim.x - 1) *y = own[threadIdx.x];
}
__global__ void chatters() {
    for (int i = 0; i < 1000; i++) printf("%100d\n", i);
}
__global__ void reads_unwritten(float* y, const float* unwritten) {
    __shared__ float s[2];
    y[0] = s[threadIdx.x], y[1] = *unwritten;
}

__global__ void hello() { printf("block %d, thread %d\n", blockIdx.x, threadIdx.x); }
__global__ void formats(float x) {
    printf("%5.2f|%-4d|%03u|%lld|%#x|%c|%s|%e|%g|100%%\n", x, -7, 9u, 1LL << 40, 255, 'z', "text",
           1234.5, x);
    printf("no arguments\n");
}
__global__ void expects_positive(const int* x) {
    assert(x[threadIdx.x] > 0);  // expects_positive:
}
