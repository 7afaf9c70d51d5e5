// A Householder reflection: the mirror that turns a column, from its entry k on, into (image, 0, 0, ...).
// A block works on one vector, and thread t always has its entries t, t + blockDim.x, and so on.
#pragma once

__device__ double warp_sum(double value) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

// Gives every thread the total. Sums are doubles, so that long columns lose no accuracy.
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

// This thread's first entry that is not before k.
__device__ long long first_from(long long k) { return k + (threadIdx.x + blockDim.x - unsigned(k) % blockDim.x) % blockDim.x; }

template <class T> struct Reflection {
    const T* column;
    long long k, length;
    double image, head;

    // The mirror's normal is the column less its image, so only its first entry, `head`, is new.
    // The image takes the sign for which nothing cancels in that subtraction.
    __device__ Reflection(const T* column, long long k, long long length, double norm)
        : column(column), k(k), length(length), image(column[k] < 0 ? norm : -norm), head(column[k] - image) {}

    __device__ double normal(long long i) const { return i == k ? head : column[i]; }

    // Reflects y. Returns this thread's part of the sum of the squares of what then follows entry k.
    __device__ double apply(T* y) const {
        double along = 0, squares = 0;
        for (long long i = first_from(k); i < length; i += blockDim.x) along += normal(i) * y[i];
        double multiple = block_sum(along) / (image * head);
        for (long long i = first_from(k); i < length; i += blockDim.x) {
            T value = y[i] + multiple * normal(i);
            y[i] = value;
            if (i != k) squares += double(value) * value;
        }
        return squares;
    }
};
