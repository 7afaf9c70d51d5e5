// More mistakes and look-alikes, in the form of faults.cu and with the same launch.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
#define KERNEL(name) __global__ void name(float* x, float* y, int n)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__device__ unsigned finished;
__device__ int lock, flag;
__device__ float last_sum;
__constant__ float table[8];

KERNEL(within_one_warp) {
    __shared__ float s[64];
    s[T] = x[I];
    y[I] = s[T ^ 1];  // fault: race
}
KERNEL(volatile_is_no_barrier) {
    __shared__ volatile float s[64];
    s[T] = x[I];
    __syncthreads();
    if (T < 16)
        for (int step = 16; step > 0; step /= 2) s[T] += s[T + step];  // fault: race
    if (T == 0) y[blockIdx.x] = s[0];
}
KERNEL(syncwarp_across_warps) {
    __shared__ float s[64];
    s[T] = x[I];
    __syncwarp();
    y[I] = s[T ^ 32];  // fault: race
}
KERNEL(syncwarp_of_the_wrong_lanes) {
    __shared__ float s[64];
    s[T] = x[I];
    __syncwarp(T % 32 < 16 ? 0xffff : 0xffff0000);
    y[I] = s[T ^ 16];  // fault: race
}
KERNEL(shuffle_is_no_barrier) {
    __shared__ float s[64];
    s[T] = x[I];
    float v = __shfl_xor_sync(0xffffffff, x[I], 1);
    y[I] = v + s[T ^ 1];  // fault: race
}
KERNEL(all_write_one_element) {
    y[blockIdx.x] = x[I];  // fault: race
}
KERNEL(blocks_write_the_same_elements) {
    y[T] = x[I];  // fault: race
}
KERNEL(count_without_atomic) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    count++;  // fault: race
}
KERNEL(count_in_two_lines) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    int old = count;
    count = old + 1;  // fault: race
}
KERNEL(histogram_without_atomic) {
    __shared__ float bins[64];
    bins[T] = 0;
    __syncthreads();
    bins[int(64 * x[I])] += x[I];  // fault: race
}
KERNEL(index_forgets_a_part) {
    __shared__ float s[64];
    s[T / 2] = x[I];  // fault: race
    y[I] = s[31 - T / 2];
}
KERNEL(halves_overlap) {
    y[64 * blockIdx.x + T / 2] += T % 2 ? x[I] : 1;  // fault: race
}
KERNEL(halo_lands_on_the_tile) {
    __shared__ float s[65];
    s[T] = x[I];
    if (T == 0) s[63] = -1;  // fault: race
}
KERNEL(rounds_overwrite_each_other) {
    __shared__ float s[64];
    for (int round = 0; round < 2; round++) s[T ^ 32 * round] = x[I];  // fault: race
}
KERNEL(all_refill_too_early) {
    __shared__ float s;
    for (int round = 0; round < 2; round++) {
        s = x[round];  // fault: race
        __syncthreads();
        y[I] += s;
    }
}
KERNEL(reset_without_barrier) {
    __shared__ float sum;
    if (T == 0) sum = 0;
    atomicAdd(&sum, x[I]);  // fault: race
}
KERNEL(read_during_atomics) {
    atomicAdd(y, x[I]);
    x[I] = y[0];  // fault: race
}
KERNEL(one_byte_overlaps) {
    __shared__ int s[64];
    s[T] = T;
    __syncthreads();
    s[T] = 0;
    if (T == 0) y[blockIdx.x] = ((char*)s)[7];  // fault: race
}
KERNEL(vector_overlaps_its_neighbour) {
    if (T < 16) ((float4*)y)[16 * blockIdx.x + T] = {x[I], 1, 2, 3};
    if (T == 63) x[I] = y[64 * blockIdx.x + 2];  // fault: race
}
KERNEL(shift_in_place) {
    if (I < 127) x[I] = x[I + 1];  // fault: race
}
KERNEL(one_of_many_readers_writes) {
    __shared__ float s;
    if (T == 0) s = x[I];
    __syncthreads();
    y[I] = s;
    if (T == 63) s = 0;  // fault: race
}
KERNEL(flag_read_too_early) {
    __shared__ int found;
    if (T == 0) found = 0;
    __syncthreads();
    if (T % 5 == 1) found = 1;
    y[I] = found;  // fault: race
}
KERNEL(read_before_the_only_writer) {
    __shared__ float s;
    if (T != 63) y[I] = s;  // fault: race
    else s = 1;
}
KERNEL(last_block_without_fence) {
    if (T == 0) {
        y[blockIdx.x] = x[I];
        if (atomicInc(&finished, 2) == 1) last_sum = y[0] + y[1];  // fault: race
    }
}
KERNEL(return_before_barrier) {
    __shared__ float s[64];
    s[T] = x[I];
    if (I >= n) return;
    __syncthreads();  // fault: barrier
    y[I] = s[T ^ 1];
    __syncthreads();
}
KERNEL(barrier_in_each_branch) {
    if (T < 32) {
        y[I] = 1;
        __syncthreads();  // fault: barrier
        y[I] += 2;
    } else {
        x[I] = 1;
        __syncthreads();
    }
}
KERNEL(barrier_in_a_ragged_loop) {
    for (int i = I; i < n; i += 128) {
        y[i] = x[i];
        __syncthreads();  // fault: barrier
    }
}
KERNEL(histogram_never_cleared) {
    __shared__ int bins[8];
    atomicAdd(&bins[T % 8], 1);  // fault: uninitialized
}
KERNEL(half_a_vector_written) {
    __shared__ float2 s[64];
    s[T].x = x[I];
    float2 v = s[T];  // fault: uninitialized
    y[I] = v.x + v.y;
}
KERNEL(past_constant_memory) {
    y[I] = table[T % 9];  // fault: out-of-bounds
}
KERNEL(unaligned_in_shared) {
    __shared__ float s[64];
    if (T < 8) *(float2*)(s + 3 * T) = {1, 2};  // fault: misaligned
}
KERNEL(hang_step_stays_zero) {
    for (int step = 32; step >= 0; step /= 2) __syncthreads();  // fault: hang
}

KERNEL(ok_neighbouring_bytes) {
    __shared__ char s[64];
    s[T] = T;
    ((short*)y)[I] = s[T];
}
KERNEL(ok_all_write_one_value_and_read_it) {
    __shared__ float s;
    s = x[blockIdx.x];
    y[I] = s;
}
KERNEL(ok_same_value_from_two_lines) {
    if (T % 2) y[0] = 7;
    else y[I / 128] = 7;
}
KERNEL(ok_global_exchange_in_a_block) {
    y[I] = x[I];
    __syncthreads();
    x[I] = y[I ^ 63];
}
KERNEL(ok_tiles_of_four) {
    __shared__ float s[64];
    auto tile = cg::tiled_partition<4>(cg::this_thread_block());
    s[T] = x[I];
    tile.sync();
    y[I] = s[T ^ 3];
}
KERNEL(ok_chain_of_syncwarps) {
    __shared__ float s;
    if (T == 0) s = x[I];
    if (T < 2) __syncwarp(0b011);
    if (T == 1 || T == 2) __syncwarp(0b110);
    if (T == 2) y[I] = s;
}
KERNEL(ok_counting_barrier) {
    __shared__ float s[64];
    s[T] = x[I];
    int count = __syncthreads_count(x[I] > 0.5f);
    y[I] = count + s[63 - T];
}
KERNEL(ok_whole_block_returns) {
    __shared__ float s[64];
    if (blockIdx.x == 1) return;
    s[T] = x[I];
    __syncthreads();
    y[I] = s[63 - T];
}
KERNEL(ok_return_after_the_last_barrier) {
    __shared__ float s[64];
    s[T] = I < n ? x[I] : 0;
    __syncthreads();
    if (I >= n) return;
    y[I] = s[63 - T];
}
KERNEL(ok_compare_and_swap_loop) {
    int old = *(int*)y, assumed;
    do {
        assumed = old;
        old = atomicCAS((int*)y, assumed, __float_as_int(fmaxf(x[I], __int_as_float(assumed))));
    } while (old != assumed);
}
KERNEL(ok_last_block_finishes) {
    __shared__ bool is_last;
    y[I] = x[I];
    __threadfence();
    __syncthreads();
    if (T == 0) is_last = atomicInc(&finished, 2) == 1;
    __syncthreads();
    if (is_last) x[I] = y[T] + y[T + 64];
    if (is_last && T == 0) finished = 0;
}
KERNEL(ok_lock) {
    if (T % 16 == 0) {
        while (atomicCAS(&lock, 0, 1)) {}
        __threadfence();
        y[0] += x[I];
        __threadfence();
        atomicExch(&lock, 0);
    }
}
KERNEL(ok_flag) {
    if (I == 70) {
        y[0] = x[I];
        __threadfence();
        *(volatile int*)&flag = 1;
    } else if (I == 3) {
        while (*(volatile int*)&flag == 0) {}
        __threadfence();
        y[1] = y[0];
    }
}
KERNEL(ok_struct_with_padding) {
    struct Entry {
        char tag;
        double value;
    };
    __shared__ Entry s[64];
    s[T].tag = 1, s[T].value = x[I];
    __syncthreads();
    Entry copy = s[63 - T];
    y[I] = copy.tag + copy.value;
}
KERNEL(ok_unused_shared_stays_unwritten) {
    __shared__ float s[64][3];
    s[T][1] = x[I];
    __syncthreads();
    y[I] = s[63 - T][1];
}
KERNEL(shuffles_from_lanes_that_returned) {
    if (I >= n) return;
    float sum = x[I];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);  // fault: uninitialized
    if (T % 32 == 0) atomicAdd(y, sum);
}
KERNEL(shuffles_inside_a_guard) {
    float most = x[I];
    if (T < 4)
        for (int d = 16; d; d /= 2)
            most = fmaxf(most, __shfl_xor_sync(0xf, most, d));  // fault: uninitialized
    y[I] = most;
}
KERNEL(ok_shuffle_whose_undefined_value_is_unused) {
    if (I >= n) return;
    float next = __shfl_down_sync(~0u, x[I], 1);
    y[I] = I + 1 < n ? next - x[I] : 0;
}
KERNEL(ok_shuffles_among_a_few_lanes) {
    float sum = x[I];
    if (T < 4)
        for (int d = 2; d; d /= 2) sum += __shfl_down_sync(0xf, sum, d);
    if (T == 0) y[I] = sum;
}
