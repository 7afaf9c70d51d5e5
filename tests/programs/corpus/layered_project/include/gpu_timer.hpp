#pragma once
#include <cuda_runtime.h>

struct GpuTimer {
    cudaEvent_t start, stop;
    GpuTimer() { cudaEventCreate(&start); cudaEventCreate(&stop); cudaEventRecord(start, 0); }
    ~GpuTimer() { cudaEventDestroy(start); cudaEventDestroy(stop); }
    float elapsed() {
        float ms;
        cudaEventRecord(stop, 0);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&ms, start, stop);
        return ms;
    }
};
