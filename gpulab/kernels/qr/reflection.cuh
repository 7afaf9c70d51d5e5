// A Householder reflection: the mirror that turns a column, from its entry k on, into (image, 0, 0,
// ...). A block works on one vector, and thread t always has its entries t, t + blockDim.x, and so
// on.
#pragma once
#include "../array/block_sum.cuh"

// This thread's first entry that is not before k.
__device__ long long first_from(long long k) {
    return k + (threadIdx.x + blockDim.x - unsigned(k) % blockDim.x) % blockDim.x;
}

template <class T> struct Reflection {
    const T* column;
    long long k, length;
    double image, head;

    // The mirror's normal is the column less its image, so only its first entry, `head`, is new.
    // The image takes the sign for which nothing cancels in that subtraction.
    __device__ Reflection(const T* column, long long k, long long length, double norm)
        : column(column), k(k), length(length), image(column[k] < 0 ? norm : -norm),
          head(column[k] - image) {}

    __device__ double normal(long long i) const { return i == k ? head : column[i]; }

    // Reflects y. Returns this thread's part of the sum of the squares of what then follows entry
    // k.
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
