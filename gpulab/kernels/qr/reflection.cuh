// The Householder reflection that turns a column, from its entry k on, into (image, 0, 0, ...).
// A block works on one vector, and thread t always has its entries t, t + blockDim.x, and so on.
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

    // The Householder vector is the column less its image: only its first entry, `head`, is new.
    // The image takes the sign for which nothing cancels in that subtraction.
    __device__ Reflection(const T* column, long long k, long long length, double norm)
        : column(column), k(k), length(length), image(column[k] < 0 ? norm : -norm),
          head(column[k] - image) {}

    __device__ double vector(long long i) const { return i == k ? head : column[i]; }

    // Reflects y. Returns this thread's part of the squared norm of y after entry k.
    __device__ double apply(T* y) const {
        double dot = 0, squares = 0;
        for (long long i = first_from(k); i < length; i += blockDim.x) dot += vector(i) * y[i];
        double multiple = block_sum(dot) / (image * head);
        for (long long i = first_from(k); i < length; i += blockDim.x) {
            T value = y[i] + multiple * vector(i);
            y[i] = value;
            if (i != k) squares += double(value) * value;
        }
        return squares;
    }
};
