// Pitched memory in three dimensions. A copy or a set is a 2-D one for each slice.
#pragma once

struct cudaPos { size_t x, y, z; };  // x counts bytes, as an extent's width does
struct cudaMemcpy3DParms {
    struct cudaArray* srcArray;
    cudaPos srcPos;
    cudaPitchedPtr srcPtr;
    struct cudaArray* dstArray;
    cudaPos dstPos;
    cudaPitchedPtr dstPtr;
    cudaExtent extent;
    cudaMemcpyKind kind;
};

inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) {
    return {width, height, depth};
}
inline cudaPitchedPtr make_cudaPitchedPtr(void* data, size_t pitch, size_t width, size_t height) {
    return {data, pitch, width, height};
}

namespace gpulab {
inline char* slice_of(cudaPitchedPtr volume, cudaPos corner, size_t slice) {
    size_t row = (corner.z + slice) * volume.ysize + corner.y;
    return (char*)volume.ptr + row * volume.pitch + corner.x;
}

template <class Call> cudaError_t for_each_slice(cudaExtent extent, Call call) {
    for (size_t slice = 0; slice < extent.depth; slice++)
        if (cudaError_t error = call(slice)) return error;
    return cudaSuccess;
}

// Without a stream, `copy_2d` is cudaMemcpy2D. With one, it is cudaMemcpy2DAsync. So for sets.
template <class Copy, class... Stream>
cudaError_t copy_3d(Copy copy_2d, const cudaMemcpy3DParms& copy, Stream... stream) {
    return for_each_slice(copy.extent, [&](size_t slice) {
        return copy_2d(slice_of(copy.dstPtr, copy.dstPos, slice), copy.dstPtr.pitch,
                       slice_of(copy.srcPtr, copy.srcPos, slice), copy.srcPtr.pitch,
                       copy.extent.width, copy.extent.height, copy.kind, stream...);
    });
}
template <class Set, class... Stream>
cudaError_t set_3d(Set set_2d, cudaPitchedPtr to, int byte, cudaExtent extent, Stream... stream) {
    return for_each_slice(extent, [&](size_t slice) {
        return set_2d(slice_of(to, {}, slice), to.pitch, byte, extent.width, extent.height,
                      stream...);
    });
}
}  // namespace gpulab

inline cudaError_t cudaMalloc3D(cudaPitchedPtr* volume, cudaExtent size) {
    volume->xsize = size.width, volume->ysize = size.height;
    return cudaMallocPitch(&volume->ptr, &volume->pitch, size.width, size.height * size.depth);
}
inline cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
    return gpulab::copy_3d(cudaMemcpy2D, *copy);
}
inline cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream = 0) {
    return gpulab::copy_3d(cudaMemcpy2DAsync, *copy, stream);
}
inline cudaError_t cudaMemset3D(cudaPitchedPtr to, int byte, cudaExtent extent) {
    return gpulab::set_3d(cudaMemset2D, to, byte, extent);
}
inline cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int byte, cudaExtent extent,
                                     cudaStream_t stream = 0) {
    return gpulab::set_3d(cudaMemset2DAsync, to, byte, extent, stream);
}
