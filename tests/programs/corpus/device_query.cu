#include <cuda_runtime.h>
#include <stdio.h>

int main() {
    int count = 0, driver = 0, runtime = 0, current = -1;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
        puts("No CUDA device");
        return 1;
    }
    cudaGetDevice(&current);
    cudaDriverGetVersion(&driver);
    cudaRuntimeGetVersion(&runtime);
    printf("Using device %d\n", current);
    printf("GPU driver and runtime: %d.%d, %d.%d\n", driver / 1000, driver % 100 / 10, runtime / 1000, runtime % 100 / 10);

    struct cudaDeviceProp p;
    cudaGetDeviceProperties(&p, current);
    printf("GPU name: %s\n", p.name);
    printf("GPU compute capability: %d.%d\n", p.major, p.minor);
    printf("GPU memory: %.0f MiB, bus of %d bits, L2 of %d\n", p.totalGlobalMem / 1048576.0, p.memoryBusWidth, p.l2CacheSize);
    printf("GPU multiprocessors: %d, each %d threads, %d blocks, %zu bytes, %d registers\n", p.multiProcessorCount,
           p.maxThreadsPerMultiProcessor, p.maxBlocksPerMultiProcessor, p.sharedMemPerMultiprocessor, p.regsPerMultiprocessor);
    printf("GPU features: ECC %d, engines %d, integrated %d, PCI %d/%d/%d, pitch %zu, texture %zu %d\n", p.ECCEnabled, p.asyncEngineCount,
           p.integrated, p.pciDomainID, p.pciBusID, p.pciDeviceID, p.memPitch, p.textureAlignment, p.maxTexture2D[0]);
    printf("Warp size: %d\n", p.warpSize);
    printf("Constant memory: %zu\n", p.totalConstMem);
    printf("Shared memory per block: %zu\n", p.sharedMemPerBlock);
    printf("Registers per block: %d\n", p.regsPerBlock);
    printf("Threads per block: %d\n", p.maxThreadsPerBlock);
    printf("Largest block: %d x %d x %d\n", p.maxThreadsDim[0], p.maxThreadsDim[1], p.maxThreadsDim[2]);
    printf("Largest grid: %d x %d x %d\n", p.maxGridSize[0], p.maxGridSize[1], p.maxGridSize[2]);
    printf("Unified addressing %d, managed %d, mapped %d, concurrent kernels %d\n", p.unifiedAddressing, p.managedMemory,
           p.canMapHostMemory, p.concurrentKernels);

    int sms, warp, clock, memoryClock, major;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, current);
    cudaDeviceGetAttribute(&warp, cudaDevAttrWarpSize, current);
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, current);
    cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, current);
    cudaDeviceGetAttribute(&memoryClock, cudaDevAttrMemoryClockRate, current);
    printf("Attributes agree: %d\n", sms == p.multiProcessorCount && warp == p.warpSize && major == p.major);
    printf("Clocks are positive: %d\n", clock > 0 && memoryClock > 0);

    size_t freeBytes, totalBytes;
    cudaMemGetInfo(&freeBytes, &totalBytes);
    printf("Some memory is free: %d\n", freeBytes > 0 && freeBytes <= totalBytes);
    printf("%s\n", cudaGetErrorString(cudaGetLastError()));
    return 0;
}
