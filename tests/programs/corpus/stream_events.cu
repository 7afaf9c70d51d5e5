// A producer and a consumer in streams of different priority, ordered by events.
#include <stdio.h>

__global__ void produce(int *buffer, int round) { buffer[threadIdx.x] = round * threadIdx.x; }
__global__ void consume(const int *buffer, int *total) { atomicAdd(total, buffer[threadIdx.x]); }

int main() {
    int least, greatest, priority, *buffer, *total, result;
    unsigned flags;
    cudaDeviceGetStreamPriorityRange(&least, &greatest);
    cudaStream_t producer, consumer;
    cudaStreamCreateWithPriority(&producer, cudaStreamNonBlocking, greatest);
    cudaStreamCreateWithPriority(&consumer, cudaStreamNonBlocking, least);
    cudaStreamGetPriority(producer, &priority);
    cudaStreamGetFlags(consumer, &flags);
    printf("GPU priorities: %d to %d\n", least, greatest);
    printf("kept its priority: %d, flags: %u\n", priority == greatest, flags);

    cudaEvent_t full, empty;
    cudaEventCreateWithFlags(&full, cudaEventDisableTiming);
    cudaEventCreate(&empty, cudaEventDisableTiming);
    cudaMalloc(&buffer, 64 * sizeof(int));
    cudaMalloc(&total, sizeof(int));
    cudaMemsetAsync(total, 0, sizeof(int), consumer);
    for (int round = 1; round <= 4; round++) {
        cudaStreamWaitEvent(producer, empty, 0);  // never recorded in the first round: no wait
        produce<<<1, 64, 0, producer>>>(buffer, round);
        cudaEventRecord(full, producer);
        cudaStreamWaitEvent(consumer, full);
        consume<<<1, 64, 0, consumer>>>(buffer, total);
        cudaEventRecord(empty, consumer);
    }
    unsigned long polls = 0;
    while (cudaEventQuery(empty) == cudaErrorNotReady) polls++;
    cudaMemcpy(&result, total, sizeof(int), cudaMemcpyDeviceToHost);
    printf("total = %d\n", result);
    cudaEventDestroy(full); cudaEventDestroy(empty);
    cudaStreamDestroy(producer); cudaStreamDestroy(consumer);
    cudaFree(buffer); cudaFree(total);
}
