// Copies and kernels in four streams, issued depth first and then breadth first.
#include <stdio.h>

__global__ void kernel(float *a, int offset)
{
  int i = offset + threadIdx.x + blockIdx.x*blockDim.x;
  a[i] += expf(-i * 1e-4f) + sqrtf((float)i);
}

int main()
{
  const int nStreams = 4, chunk = 2048, n = nStreams * chunk, chunkBytes = chunk * sizeof(float);
  float *a, *d_a, ms;
  cudaMallocHost((void**)&a, n * sizeof(float));
  cudaMalloc((void**)&d_a, n * sizeof(float));
  memset(a, 0, n * sizeof(float));
  cudaStream_t stream[nStreams];
  cudaEvent_t begin, end;
  cudaEventCreate(&begin);
  cudaEventCreateWithFlags(&end, cudaEventBlockingSync);
  for (int i = 0; i < nStreams; ++i) cudaStreamCreate(&stream[i]);

  cudaEventRecord(begin, 0);
  for (int i = 0; i < nStreams; ++i) {
    cudaMemcpyAsync(&d_a[i*chunk], &a[i*chunk], chunkBytes, cudaMemcpyHostToDevice, stream[i]);
    kernel<<<chunk/256, 256, 0, stream[i]>>>(d_a, i*chunk);
    cudaMemcpyAsync(&a[i*chunk], &d_a[i*chunk], chunkBytes, cudaMemcpyDeviceToHost, stream[i]);
  }
  cudaEventRecord(end, 0);  // the default stream waits for the others
  cudaEventSynchronize(end);
  cudaEventElapsedTime(&ms, begin, end);
  printf("Depth first: %f ms\n%f %f %f\n", ms, a[0], a[chunk], a[n-1]);

  for (int i = 0; i < nStreams; ++i) cudaMemcpyAsync(d_a + i*chunk, a + i*chunk, chunkBytes, cudaMemcpyHostToDevice, stream[i]);
  for (int i = 0; i < nStreams; ++i) kernel<<<chunk/256, 256, 0, stream[i]>>>(d_a, i*chunk);
  for (int i = 0; i < nStreams; ++i) cudaMemcpyAsync(a + i*chunk, d_a + i*chunk, chunkBytes, cudaMemcpyDeviceToHost, stream[i]);
  for (int i = 0; i < nStreams; ++i) {
    cudaStreamSynchronize(stream[i]);
    printf("chunk %d ends with %f\n", i, a[(i+1)*chunk - 1]);
    cudaStreamDestroy(stream[i]);
  }
  cudaFree(d_a);
  cudaFreeHost(a);
}
