// A captured graph with two branches and a host node, launched in another stream.
#include <stdio.h>

__global__ void add(int *x, int amount) { x[threadIdx.x] += amount + threadIdx.x; }
__global__ void multiply(const int *a, const int *b, int *c) { c[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x]; }
static void report(void *p) { printf("result %d\n", ((int *)p)[31]); }

int main() {
    int *a, *b, *c, *h;
    const size_t bytes = 32 * sizeof(int);
    cudaMalloc(&a, bytes); cudaMalloc(&b, bytes); cudaMalloc(&c, bytes);
    cudaMallocHost(&h, bytes);
    cudaMemset(a, 0, bytes);
    cudaStream_t s1, s2, runner;
    cudaEvent_t forked, joined;
    cudaStreamCreate(&s1); cudaStreamCreate(&s2); cudaStreamCreate(&runner);
    cudaEventCreate(&forked); cudaEventCreate(&joined);

    cudaStreamBeginCapture(s1, cudaStreamCaptureModeThreadLocal);
    cudaEventRecord(forked, s1);
    cudaStreamWaitEvent(s2, forked, 0);
    add<<<1, 32, 0, s1>>>(a, 1);
    cudaMemsetAsync(b, 0, bytes, s2);
    add<<<1, 32, 0, s2>>>(b, 2);
    cudaStreamCaptureStatus status;
    cudaStreamIsCapturing(s2, &status);
    printf("the second stream is capturing: %d\n", status == cudaStreamCaptureStatusActive);
    cudaEventRecord(joined, s2);
    cudaStreamWaitEvent(s1, joined, 0);
    multiply<<<1, 32, 0, s1>>>(a, b, c);
    cudaMemcpyAsync(h, c, bytes, cudaMemcpyDeviceToHost, s1);
    cudaLaunchHostFunc(s1, report, h);
    cudaGraph_t graph;
    cudaStreamEndCapture(s1, &graph);

    cudaGraphExec_t exec;
    cudaGraphInstantiate(&exec, graph, 0);
    cudaGraphDestroy(graph);  // the executable graph is a copy
    for (int i = 0; i < 3; i++) cudaGraphLaunch(exec, runner);
    printf("%s\n", cudaGetErrorName(cudaStreamSynchronize(runner)));
    cudaGraphExecDestroy(exec);
    cudaFree(a); cudaFree(b); cudaFree(c); cudaFreeHost(h);
}
