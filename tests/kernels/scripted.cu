// Kernels whose accesses the test dictates. Every write stores a value of its own.
enum Action { READ, WRITE, ATOMIC, SYNC, SYNCWARP };
struct Step { int action, width; };

template <class T> __device__ void touch(void* memory, int place, int action, int unique) {
    if (action == READ) (void)((volatile T*)memory)[place];
    else ((T*)memory)[place] = T(unique * 0x0101010101010101ULL);
}

__global__ void scripted(const Step* steps, const int* places, int count, double* global,
                         bool in_shared) {
    __shared__ double shared[3];
    if (threadIdx.x < 3) shared[threadIdx.x] = 0;
    __syncthreads();
    void* memory = in_shared ? shared : global;
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < count; i++) {
        Step step = steps[i];
        int place = places[i * 128 + thread], unique = 1 + 16 * i + thread % 4 + thread / 32 * 4;
        if (step.action == SYNC) __syncthreads();
        else if (step.action == SYNCWARP) __syncwarp();
        else if (place < 0) continue;
        else if (step.action == ATOMIC) atomicXor((unsigned*)memory + place, 0x80808080);
        else if (step.width == 1) touch<unsigned char>(memory, place, step.action, unique);
        else if (step.width == 4) touch<unsigned>(memory, place, step.action, unique);
        else touch<unsigned long long>(memory, place, step.action, unique);
    }
}

__global__ void far_apart(const long long* reads, const long long* writes, int* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[writes[i]] = x[reads[i]] + 1;
}
