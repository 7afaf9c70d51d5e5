// The emulator's header, for the host as well.
#pragma once

#include <cuda_runtime.h>
#include <math.h>

#pragma push_macro("GPULAB_INLINE")
#undef GPULAB_INLINE
#define GPULAB_INLINE GPULAB_BOTH
#include_next <cuComplex.h>
#pragma pop_macro("GPULAB_INLINE")
