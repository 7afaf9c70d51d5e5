// Captures a copy, three kernels and a copy once, and replays them on new input.
#include <stdio.h>
#define N 512

__global__ void shortKernel(float *x, float factor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = factor * x[i] + 1;
}

int main() {
    float *h, *d;
    cudaMallocHost(&h, N * sizeof(float));
    cudaMalloc(&d, N * sizeof(float));
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    bool graphCreated = false;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    for (int step = 0; step < 3; step++) {
        if (!graphCreated) {
            cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
            cudaMemcpyAsync(d, h, N * sizeof(float), cudaMemcpyHostToDevice, stream);
            for (int k = 1; k <= 3; k++) shortKernel<<<N / 128, 128, 0, stream>>>(d, 0.7f * k);
            cudaMemcpyAsync(h, d, N * sizeof(float), cudaMemcpyDeviceToHost, stream);
            cudaStreamEndCapture(stream, &graph);
            cudaGraphInstantiate(&instance, graph, NULL, NULL, 0);
            size_t nodes;
            cudaGraphGetNodes(graph, NULL, &nodes);
            printf("%zu nodes\n", nodes);
            graphCreated = true;
        }
        for (int i = 0; i < N; i++) h[i] = step + i * 0.01f;
        cudaGraphLaunch(instance, stream);
        cudaStreamSynchronize(stream);
        printf("step %d: %f %f\n", step, h[0], h[N - 1]);
    }
    cudaGraphExecDestroy(instance);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
    cudaFree(d);
    cudaFreeHost(h);
}
