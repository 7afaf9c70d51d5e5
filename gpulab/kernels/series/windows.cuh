// What the kernels on time series share: their sliding windows, and a loop that suits any launch.
#pragma once

// Every window of `width` points in every series, numbered series by series.
template <class T> struct Windows {
    const T* points;
    size_t series;
    int length, width;
    const bool* mask;  // for each point, whether it is left out. Null if none is

    __device__ int per_series() const { return length - width + 1; }
    __device__ size_t count() const { return series * per_series(); }
    __device__ const T* operator[](size_t i) const {
        return points + i / per_series() * length + i % per_series();
    }
    __device__ bool is_masked(const T* point) const { return mask && mask[point - points]; }

    // The first point of a window that is not masked, or else its last.
    __device__ T origin(const T* window) const {
        int k = 0;
        while (k < width - 1 && is_masked(window + k)) k++;
        return window[k];
    }
};

// A window is z-normalised as (point - origin - shift) * scale. Its mean is kept as a shift
// from its origin, because the mean itself would lose digits far from zero.
template <class T> struct alignas(2 * sizeof(T)) Moments {
    T shift, scale;  // the scale of a constant window is 0
};

// For grid-stride loops, with grids and blocks of one, two or three dimensions.
__device__ size_t global_thread_index() {
    size_t block = (size_t(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x +
           threadIdx.x;
}
__device__ size_t grid_size() {
    return size_t(gridDim.x) * gridDim.y * gridDim.z * blockDim.x * blockDim.y * blockDim.z;
}
