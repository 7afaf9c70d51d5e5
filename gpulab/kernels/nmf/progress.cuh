// How far a factorisation has come. This lives on the device, which decides for itself when to stop:
// the host queues many steps at a time, and those after the last one change neither factor.
#pragma once

constexpr int REMEMBERED = 32;

struct Progress {
    double recent[REMEMBERED];  // the loss after step s is in recent[s % REMEMBERED]
    double estimate;            // of the newest loss
    int is_trusted;             // whether that estimate will do
    int is_done;
    long long steps;
};

// The sum of `value` over a block of whole warps. Only thread 0 gets it.
__device__ double block_sum(double value) {
    __shared__ double of_warp[32];
    for (int half = 16; half > 0; half /= 2) value += __shfl_down_sync(~0u, value, half);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();  // the first warp reads what all the warps wrote
    if (threadIdx.x / 32 > 0) return 0;
    value = threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0;
    for (int half = 16; half > 0; half /= 2) value += __shfl_down_sync(~0u, value, half);
    return value;
}
