// What NVIDIA's compilers give every kernel without an #include, written for clang and the
// emulator. Most functions are one PTX instruction. Those named math.* are not PTX: NumPy answers
// them.
#pragma once

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define CUDART_VERSION 13000

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __grid_constant__
#define __maxnreg__(count)
#define __cluster_dims__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define NULL __null

// Without debug information of its own, an inlined function is blamed on the line that called it.
#define GPULAB_INLINE __device__ inline __attribute__((always_inline, nodebug))
#define GPULAB_INSTANTIATE(name, ...) __device__ void* name = (void*)&__VA_ARGS__;

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;

#include "builtin/vectors.h"
#include "builtin/threads.h"
#include "builtin/integers.h"
#include "builtin/maths.h"
#include "builtin/atomics.h"
#include "builtin/runtime.h"
