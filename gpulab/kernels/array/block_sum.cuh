// The sum of one value from each thread, in a block of whole warps. Every thread gets it.
// Sums are doubles, so that long ones lose no accuracy.
#pragma once

__device__ double warp_sum(double value) {
#pragma unroll
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(~0u, value, offset);
    return value;
}

__device__ double block_sum(double value) {
    __shared__ double warp_sums[32];
    unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32, warps = blockDim.x / 32;
    value = warp_sum(value);
    if (lane == 0) warp_sums[warp] = value;
    __syncthreads();  // every warp reads the sums of all
    value = lane < warps ? warp_sums[lane] : 0;
    __syncthreads();  // the next call overwrites them
    return warp_sum(value);
}
