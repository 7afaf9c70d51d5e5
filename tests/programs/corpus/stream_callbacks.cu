// Host functions in a stream read a copy's result and prepare the next copy.
#include <stdio.h>
#include <cuda_runtime_api.h>

typedef struct { int *data; int n; } Job;

__global__ void triple(int *x) { x[threadIdx.x] *= 3; }

void CUDART_CB increment(void *user) {
    Job *job = (Job *)user;
    printf("host function sees %d\n", job->data[job->n - 1]);
    for (int i = 0; i < job->n; i++) job->data[i]++;
}

void CUDART_CB finished(cudaStream_t stream, cudaError_t status, void *user) {
    Job *job = (Job *)user;
    printf("callback: %s, last is %d\n", cudaGetErrorName(status), job->data[job->n - 1]);
}

int main() {
    Job job = {NULL, 16};
    int *d;
    cudaStream_t s;
    cudaStreamCreate(&s);
    cudaMallocHost(&job.data, job.n * sizeof(int));
    cudaMalloc(&d, job.n * sizeof(int));
    for (int i = 0; i < job.n; i++) job.data[i] = i;
    for (int round = 0; round < 2; round++) {
        cudaMemcpyAsync(d, job.data, job.n * sizeof(int), cudaMemcpyHostToDevice, s);
        triple<<<1, job.n, 0, s>>>(d);
        cudaMemcpyAsync(job.data, d, job.n * sizeof(int), cudaMemcpyDeviceToHost, s);
        cudaLaunchHostFunc(s, increment, &job);
    }
    cudaStreamAddCallback(s, finished, &job, 0);
    cudaStreamSynchronize(s);
    printf("main sees %d\n", job.data[job.n - 1]);
    cudaStreamDestroy(s);
    cudaFreeHost(job.data);
    cudaFree(d);
}
