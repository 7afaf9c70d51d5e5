// The emulator's header, for the host as well.
#pragma once

#include <cuda_runtime.h>
#ifdef __CUDACC__
#include <builtin/halves.h>
#endif

namespace gpulab {
inline float widen(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short narrow_rn(double x) {
    return __builtin_bit_cast(unsigned short, _Float16(x));
}
}  // namespace gpulab

#pragma push_macro("GPULAB_INLINE")
#undef GPULAB_INLINE
#define GPULAB_INLINE GPULAB_BOTH
#include_next <cuda_fp16.h>
#pragma pop_macro("GPULAB_INLINE")
