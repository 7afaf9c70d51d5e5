// Kernels whose threads work together.
#define T threadIdx.x  // above the headers, whose templates have a T too
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_fp16.h>
namespace cg = cooperative_groups;

#define I (blockIdx.x * blockDim.x + threadIdx.x)
constexpr unsigned FULL = 0xffffffff;

__global__ void positions(int* out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
    out[i] = i;
}

template <class Value> __global__ void reverse_in_block(Value* x) {
    extern __shared__ __align__(16) unsigned char memory[];
    Value* tile = reinterpret_cast<Value*>(memory);
    tile[T] = x[I];
    __syncthreads();
    x[I] = tile[blockDim.x - 1 - T];
}
__global__ void mixed_shared(const int* x, double* y) {
    extern __shared__ int ints[];
    extern __shared__ double doubles[];  // the same bytes
    ints[T] = x[I];
    doubles[32 + T] = 0.5;
    __syncthreads();
    y[I] = ints[63 - T] + doubles[95 - T] + ((char*)doubles)[4 * T];
}

// The classic: its last warp relies on volatile instead of barriers.
__global__ void block_sums(const int* x, int* sums, int n) {
    __shared__ int s[128];
    s[T] = 0;
    for (int i = I; i < n; i += gridDim.x * blockDim.x) s[T] += x[i];
    __syncthreads();
    if (T < 64) s[T] += s[T + 64];
    __syncthreads();
    if (T < 32) {
        volatile int* v = s;
        for (int step = 32; step > 0; step /= 2) {
            int other = v[T + step];
            __syncwarp();
            v[T] += other;
            __syncwarp();
        }
    }
    if (T == 0) sums[blockIdx.x] = s[0];
}
__global__ void rounds_differ_by_block(int* x) {
    __shared__ int s[64];
    if (T >= 48) return;  // these never reach a barrier
    for (int round = 0; round < blockIdx.x; round++) {
        s[T] = x[I];
        __syncthreads();
        x[I] = s[(T + 1) % 48];
        __syncthreads();
    }
}
__global__ void counting_barriers(const int* x, int* out) {
    out[I] = 100 * __syncthreads_count(x[I] > 0) + 10 * !!__syncthreads_or(x[I] > 8) +
             !!__syncthreads_and(x[I] > -9);
}

template <class Value> __global__ void shuffles(const Value* x, Value* out, int width) {
    Value* mine = out + 4 * I;
    mine[0] = __shfl_sync(FULL, x[I], 3 * T + blockIdx.x, width);
    mine[1] = __shfl_up_sync(FULL, x[I], 3, width);
    mine[2] = __shfl_down_sync(FULL, x[I], 2, width);
    mine[3] = __shfl_xor_sync(FULL, x[I], 1, width);
}
__global__ void votes(const int* x, unsigned* out, int n) {
    unsigned members = __ballot_sync(FULL, I < n);
    if (I >= n) return;
    unsigned* mine = out + 4 * I;
    mine[0] = __ballot_sync(members, x[I] % 2);
    mine[1] = !!__any_sync(members, x[I] == 0);
    mine[2] = !!__all_sync(members, x[I] > 0);
    mine[3] = __match_any_sync(members, x[I]);
}
__global__ void meet_across_branches(int* x) {
    __shared__ int s[64];
    int v = x[I];
    if (T % 2) {
        s[T] = __shfl_xor_sync(FULL, v, 1);
        __syncwarp();
        x[I] = s[T - 1] + 1000;
    } else {
        s[T] = __shfl_xor_sync(FULL, -v, 1);
        __syncwarp();
        x[I] = s[T + 1];
    }
}
__global__ void half_warp_then_whole(int* x) {
    int v = x[I];
    if (T % 32 < 16)
        for (int step = 8; step > 0; step /= 2) v += __shfl_xor_sync(0xffff, v, step);
    x[I] = __shfl_sync(FULL, v, 0);
}

template <int SIZE> __global__ void tiles(const int* x, int* out) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<SIZE> tile = cg::tiled_partition<SIZE>(block);
    int i = cg::this_grid().thread_rank(), *mine = out + 6 * i;
    mine[0] = cg::reduce(tile, x[i], cg::plus<int>());
    mine[1] = cg::reduce(tile, x[i], cg::greater<int>());
    mine[2] = cg::exclusive_scan(tile, x[i]);
    mine[3] = tile.shfl_down(x[i], 1);
    mine[4] = __popc(tile.ballot(x[i] > 0));
    mine[5] = tile.meta_group_rank() * tile.size() + tile.thread_rank() - block.thread_rank();
}
__device__ int group_sum(cg::thread_group group, int* s, int value) {
    for (int step = group.size() / 2; step > 0; step /= 2) {
        s[group.thread_rank()] = value;
        group.sync();
        if (group.thread_rank() < step) value += s[group.thread_rank() + step];
        cg::sync(group);
    }
    return value;
}
__global__ void sums_of_any_group(const int* x, int* out) {
    __shared__ int s[64];
    cg::thread_group sixteen = cg::tiled_partition(cg::this_thread_block(), 16);
    int whole = group_sum(cg::this_thread_block(), s, x[T]),
        part = group_sum(sixteen, s + T / 16 * 16, x[T]);
    if (T == 0) out[4] = whole;
    if (sixteen.thread_rank() == 0) out[T / 16] = part;
}
__global__ void keep_positive(const int* x, int* out, int* count) {
    if (x[I] <= 0) return;
    cg::coalesced_group active = cg::coalesced_threads();
    int start = 0;
    if (active.thread_rank() == 0) start = atomicAdd(count, active.size());
    out[active.shfl(start, 0) + active.thread_rank()] = x[I];
}

__global__ void take_tickets(int* counter, int* tickets) { tickets[I] = atomicAdd(counter, 1); }
template <class Value> __global__ void add_to_bins(const int* bins, const Value* x, Value* sums) {
    atomicAdd(&sums[bins[I]], x[I]);
}
__global__ void histogram(const unsigned char* x, unsigned* counts, int n) {
    __shared__ unsigned own[256];
    for (int bin = T; bin < 256; bin += blockDim.x) own[bin] = 0;
    __syncthreads();
    for (int i = I; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[x[i]], 1);
    __syncthreads();
    for (int bin = T; bin < 256; bin += blockDim.x) atomicAdd(&counts[bin], own[bin]);
}
__global__ void every_atomic(const int* x, int* cells, int* swapped) {
    atomicSub(&cells[0], x[I]);
    atomicMin(&cells[1], x[I]);
    atomicMax(&cells[2], x[I]);
    atomicAnd(&cells[3], x[I] | 0x70);
    atomicOr(&cells[4], x[I] & 0x505);
    atomicXor_system(&cells[5], x[I]);
    atomicInc((unsigned*)&cells[6], 16);
    atomicDec((unsigned*)&cells[7], 16);
    swapped[I] = atomicExch(&cells[8], x[I]);
}
__global__ void add_by_compare_and_swap(const double* x, double* sum) {
    auto* bits = (unsigned long long*)sum;
    unsigned long long old = *bits, assumed;
    do {
        assumed = old;
        old = atomicCAS(bits, assumed, __double_as_longlong(x[I] + __longlong_as_double(assumed)));
    } while (old != assumed);
}
__global__ void count_under_a_lock(int* lock, volatile int* count) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    *count = *count + 1;
    __threadfence();
    atomicExch(lock, 0);
}
// Each block waits for the one before it, whose other threads wait at a barrier meanwhile.
__global__ void chained_blocks(volatile int* done, int* out) {
    __shared__ int before;
    if (T == 0) {
        while (*done != blockIdx.x) {}
        before = *done;
    }
    __syncthreads();
    out[I] = before;
    __syncthreads();
    if (T == 1) *done = before + 1;
}
