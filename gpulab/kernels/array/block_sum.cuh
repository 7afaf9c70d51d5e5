// The sum of one value from each thread, in a block of whole warps. Every thread gets it.
// Sums are doubles, so that long ones lose no accuracy.
#pragma once

__device__ double warp_sum(double value) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__device__ double block_sum(double value) {
    __shared__ double of_warp[32];
    unsigned lane = threadIdx.x % 32;
    value = warp_sum(value);
    if (lane == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();  // every warp reads the sums of all
    value = lane < blockDim.x / 32 ? of_warp[lane] : 0;
    __syncthreads();  // the next call overwrites them
    return warp_sum(value);
}
