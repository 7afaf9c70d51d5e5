// SAXPY timed with events, and its effective bandwidth.
#include <stdio.h>

__global__
void saxpy(int n, float a, float *x, float *y)
{
  int i = blockIdx.x*blockDim.x + threadIdx.x;
  if (i < n) y[i] += a*x[i];
}

int main(void)
{
  int N = 1<<15;
  float *x = (float*)malloc(N*sizeof(float)), *y = (float*)malloc(N*sizeof(float));
  float *d_x, *d_y;
  cudaMalloc(&d_x, N*sizeof(float));
  cudaMalloc(&d_y, N*sizeof(float));
  for (int i = 0; i < N; i++) { x[i] = 1.5f; y[i] = 0.25f; }

  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  cudaMemcpy(d_x, x, N*sizeof(float), cudaMemcpyHostToDevice);
  cudaMemcpy(d_y, y, N*sizeof(float), cudaMemcpyHostToDevice);

  cudaEventRecord(start);
  saxpy<<<(N+511)/512, 512>>>(N, 3.0, d_x, d_y);
  cudaEventRecord(stop);
  cudaMemcpy(y, d_y, N*sizeof(float), cudaMemcpyDeviceToHost);
  cudaEventSynchronize(stop);
  float elapsed = 0;
  cudaEventElapsedTime(&elapsed, start, stop);

  float worst = 0.0f;
  for (int i = 0; i < N; i++) worst = max(worst, abs(y[i]-4.75f));  // CUDA's overloads, on the host
  printf("Max error: %f\n", worst);
  printf("Time is positive: %s\n", elapsed > 0 ? "yes" : "no");
  printf("Effective bandwidth: %f GB/s\n", N*4*3/elapsed/1e6);
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
}
