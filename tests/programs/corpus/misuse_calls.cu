// Wrong calls that leave the context usable, in groups: the argument names one.
#include <stdlib.h>
#include <time.h>
#include <cublas_v2.h>
#include "misuse.h"

const cudaMemcpyKind H2D = cudaMemcpyHostToDevice, D2H = cudaMemcpyDeviceToHost, D2D = cudaMemcpyDeviceToDevice;
__device__ int symbol[4];
int notSymbol[4], value;
char host[8192], *device, *pinned, *managed, *freed, *p;
size_t size;
float elapsed;
cudaStream_t stream, other;
cudaEvent_t event, later;
cudaGraph_t graph;

__global__ void kernel() {}
__global__ void __launch_bounds__(64) bounded() {}
void notKernel() {}

void copies() {
    SHOW(cudaMemcpy(device, host, 1025, H2D));
    SHOW(cudaMemcpy(host, device, 1025, D2H));
    SHOW(cudaMemcpy(host, device + 1000, 100, D2H));
    SHOW(cudaMemcpy(device, device + 512, 513, D2D));
    SHOW(cudaMemcpyAsync(device, host, 4096, H2D, stream));
    SHOW(cudaMemcpy(NULL, host, 4, H2D));
    SHOW(cudaMemcpy(host, NULL, 4, D2H));
    SHOW(cudaMemcpy(NULL, NULL, 0, H2D));
    SHOW(cudaMemcpy(device, host, 0, D2H));
    SHOW(cudaMemcpy(device, host, 4, (cudaMemcpyKind)7));
    SHOW(cudaMemcpy(freed, host, 4, H2D));
    SHOW(cudaMemcpy(host, freed, 4, D2H));
    SHOW(cudaMemcpyAsync(host, device, 4, H2D, stream));
    SHOW(cudaMemcpy2D(device, 16, host, 32, 32, 2, H2D));
    SHOW(cudaMemcpy2D(device, 32, host, 16, 32, 2, H2D));
    SHOW(cudaMemcpy2D(device, 512, host, 32, 32, 3, H2D));
    SHOW(cudaMemcpy2D(device, 32, host, 32, 0, 0, H2D));
    SHOW(cudaMemset(device, 0, 1025));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(pinned, 0, 4));
    SHOW(cudaMemset(NULL, 0, 4));
    SHOW(cudaMemset(NULL, 0, 0));
    SHOW(cudaMemset(freed, 0, 4));
    SHOW(cudaMemset2D(device, 16, 0, 32, 2));
    SHOW(cudaMemset2D(device, 512, 0, 32, 3));
    SHOW(cudaMemcpy(device, NULL, 4, H2D));
    SHOW(cudaMemcpy(NULL, device, 4, D2H));
}

void allocations() {
    SHOW(cudaFree(freed));
    SHOW(cudaFree(NULL));
    SHOW(cudaFree(host));
    SHOW(cudaFree(device + 16));
    SHOW(cudaFreeHost(NULL));
    SHOW(cudaFreeHost(host));
    SHOW(cudaFreeHost(device));
    SHOW(cudaFreeHost(managed));
    SHOW(cudaFreeHost(pinned + 16));
    SHOW(cudaFree(pinned));
    SHOW(cudaMalloc(&p, 1ULL << 46));
    SHOW(cudaMalloc(&p, -4));
    p = host;
    SHOW(cudaMalloc(&p, 0));
    printf("which gives %s\n", p ? "a pointer" : "null");
    SHOW(cudaMalloc((void **)NULL, 4));
    SHOW(cudaMallocHost(&p, 0));
    SHOW(cudaMallocManaged(&p, 0));
    SHOW(cudaMallocManaged(&p, 4, 99));
    SHOW(cudaHostAlloc(&p, 4, 99));
    SHOW(cudaMallocPitch(&p, &size, 1 << 24, 1 << 22));
    SHOW(cudaHostGetDevicePointer(&p, host, 0));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostRegister(host, sizeof host, 0));
    SHOW(cudaHostRegister(host, sizeof host, 0));
    SHOW(cudaHostUnregister(host));
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0}, absent = {cudaMemLocationTypeDevice, 99};
    SHOW(cudaMemPrefetchAsync(device, 4, gpu, 0));
    SHOW(cudaMemPrefetchAsync(managed, 4, absent, 0));
    SHOW(cudaMemAdvise(device, 4, cudaMemAdviseSetReadMostly, gpu));
}

void symbols() {
    SHOW(cudaMemcpyToSymbol(notSymbol, host, 4));
    SHOW(cudaMemcpyToSymbol("symbol", host, 4));
    SHOW(cudaMemcpyToSymbol(device, host, 4));
    SHOW(cudaMemcpyToSymbol(symbol, host, 17));
    SHOW(cudaMemcpyToSymbol(symbol, host, 8, 12));
    SHOW(cudaMemcpyToSymbol(symbol, host, 4, 0, D2H));
    SHOW(cudaMemcpyToSymbol(symbol, host, 4, 0, D2D));
    SHOW(cudaMemcpyFromSymbol(host, notSymbol, 4));
    SHOW(cudaMemcpyFromSymbol(host, symbol, 17));
    SHOW(cudaMemcpyFromSymbol(host, symbol, 4, 0, H2D));
    SHOW(cudaGetSymbolAddress((void **)&p, notSymbol));
    SHOW(cudaGetSymbolSize(&size, notSymbol));
    SHOW(cudaMemcpy(symbol, host, 4, H2D));
}

void launches() {
    cudaFuncAttributes attributes;
    SHOW_LAUNCH(kernel<<<0, 1>>>());
    SHOW_LAUNCH(kernel<<<1, 0>>>());
    SHOW_LAUNCH(kernel<<<1, 1025>>>());
    SHOW_LAUNCH(kernel<<<1, dim3(32, 33)>>>());
    SHOW_LAUNCH(kernel<<<1, dim3(1, 1, 65)>>>());
    SHOW_LAUNCH(kernel<<<dim3(1, 65536), 1>>>());
    SHOW_LAUNCH(kernel<<<dim3(1, 1, 65536), 1>>>());
    SHOW_LAUNCH(kernel<<<-1, 1>>>());
    SHOW_LAUNCH(kernel<<<1, 1, 49153>>>());
    SHOW_LAUNCH(bounded<<<1, 65>>>());
    SHOW_LAUNCH(kernel<<<0, 1>>>(); kernel<<<1, 1>>>());
    kernel<<<0, 1>>>();
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, kernel, 0, 0));
    SHOW(cudaLaunchKernel((void *)kernel, 1, 2048, NULL, 0, 0));
    SHOW(cudaLaunchKernel((void *)notKernel, 1, 1, NULL, 0, 0));
    SHOW(cudaFuncGetAttributes(&attributes, notKernel));
    SHOW(cudaLaunchKernel((void *)NULL, 1, 1, NULL, 0, 0));
}

void devices() {
    cudaDeviceProp properties;
    SHOW(cudaSetDevice(99));
    SHOW(cudaSetDevice(-1));
    SHOW(cudaGetDeviceProperties(&properties, 99));
    SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 99));
    SHOW(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0));
    SHOW(cudaDeviceGetLimit(&size, (cudaLimit)99));
    SHOW(cudaDeviceSetLimit((cudaLimit)99, 1));
    SHOW(cudaSetDeviceFlags(0xffff));
    SHOW(cudaDeviceCanAccessPeer(&value, 0, 99));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaStreamCreateWithFlags(&other, 99));
    SHOW(cudaStreamDestroy(0));
    SHOW((cudaError_t)12345);
    SHOW(cudaGetDeviceCount(NULL));
    SHOW(cudaGetDeviceProperties(NULL, 0));
}

void events() {
    cudaEvent_t untimed;
    SHOW(cudaEventCreateWithFlags(&untimed, 99));
    SHOW(cudaEventQuery(event));
    SHOW(cudaEventSynchronize(event));
    SHOW(cudaEventElapsedTime(&elapsed, event, later));
    cudaEventRecord(event);
    cudaDeviceSynchronize();
    SHOW(cudaEventElapsedTime(&elapsed, event, later));
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    cudaEventRecord(untimed);
    cudaDeviceSynchronize();
    SHOW(cudaEventElapsedTime(&elapsed, event, untimed));
    SHOW(cudaEventElapsedTime(NULL, event, event));
    SHOW(cudaStreamWaitEvent(stream, event, 99));
    SHOW(cudaEventRecord(NULL));
    SHOW(cudaEventDestroy(NULL));
}

void CUDART_CB linger(void *) {
    struct timespec start, now;
    timespec_get(&start, TIME_UTC);
    do timespec_get(&now, TIME_UTC);
    while (now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) * 1e-9 < 0.3);
}

void unfinished() {
    cudaEventRecord(event, stream);
    cudaLaunchHostFunc(stream, linger, NULL);
    cudaEventRecord(later, stream);
    SHOW(cudaEventElapsedTime(&elapsed, event, later));
    SHOW(cudaEventQuery(later));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaStreamSynchronize(stream));
    SHOW(cudaEventQuery(later));
}

#define CAPTURING(...) do { \
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal); \
    kernel<<<1, 1, 0, stream>>>(); \
    __VA_ARGS__; \
    show("  then cudaStreamEndCapture", cudaStreamEndCapture(stream, &graph)); \
} while (0)

void captures() {
    SHOW(cudaStreamEndCapture(stream, &graph));
    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    CAPTURING(SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)));
    CAPTURING(SHOW(cudaStreamSynchronize(stream)); SHOW_LAUNCH(kernel<<<1, 1, 0, stream>>>()));
    CAPTURING(SHOW(cudaStreamQuery(stream)));
    CAPTURING(SHOW(cudaDeviceSynchronize()));
    CAPTURING(SHOW(cudaMalloc(&p, 4)));
    CAPTURING(SHOW(cudaMemcpy(device, host, 4, H2D)));
    CAPTURING(SHOW_LAUNCH(kernel<<<1, 1>>>()));
    CAPTURING(cudaEventRecord(event, stream); SHOW(cudaEventSynchronize(event)));
    CAPTURING(SHOW(cudaFree(device)));
    cudaStreamCreate(&other);
    CAPTURING(cudaEventRecord(later, stream); cudaStreamWaitEvent(other, later); SHOW_LAUNCH(kernel<<<1, 1, 0, other>>>()));
    SHOW(cudaGraphLaunch(NULL, stream));
}

void blas() {
    cublasHandle_t handle;
    cublasCreate(&handle);
    float one = 1, *x = (float *)device;
    const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
    cublasStatus_t statuses[] = {
        cublasSgemm(handle, N, N, -1, 4, 4, &one, x, 4, x, 4, &one, x + 64, 4),
        cublasSgemm(handle, N, N, 4, 4, 4, &one, x, 3, x, 4, &one, x + 64, 4),
        cublasSgemm(handle, T, N, 2, 4, 4, &one, x, 2, x, 4, &one, x + 64, 4),
        cublasSgemm(handle, N, N, 4, 4, 4, &one, x, 4, x, 4, &one, x + 64, 3),
        cublasSgemm(handle, N, N, 0, 4, 4, &one, x, 4, x, 4, &one, x + 64, 4),
        cublasSgemm(NULL, N, N, 4, 4, 4, &one, x, 4, x, 4, &one, x + 64, 4)};
    for (cublasStatus_t s : statuses) printf("%d %s \"%s\"\n", s, cublasGetStatusName(s), cublasGetStatusString(s));
    cublasDestroy(handle);
}

int main(int argc, char **argv) {
    cudaMalloc(&device, 1024);
    cudaMallocHost(&pinned, 1024);
    cudaMallocManaged(&managed, 1024);
    cudaMemset(device, 0, 1024);
    cudaStreamCreate(&stream);
    cudaEventCreate(&event);
    cudaEventCreate(&later);
    cudaMalloc(&freed, 1024);
    cudaFree(freed);
#define GROUP(name) if (!strcmp(argv[1], #name)) name()
    GROUP(copies); GROUP(allocations); GROUP(symbols); GROUP(launches); GROUP(devices);
    GROUP(events); GROUP(unfinished); GROUP(captures); GROUP(blas);
    SHOW(cudaDeviceSynchronize());
}
