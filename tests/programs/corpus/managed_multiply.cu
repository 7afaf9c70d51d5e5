#include <iostream>
#include <math.h>

__global__
void multiply(int n, float *x, float *y)
{
  int stride = blockDim.x * gridDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
    y[i] = x[i] * y[i];
}

int main(void)
{
  int N = 1<<16;
  float *x, *y;
  cudaMallocManaged(&x, N*sizeof(float));
  cudaMallocManaged(&y, N*sizeof(float));
  for (int i = 0; i < N; i++) {
    x[i] = 1.5f;
    y[i] = 3.0f;
  }
  multiply<<<32, 256>>>(N, x, y);
  cudaDeviceSynchronize();

  float largest = 0.0f;
  for (int i = 0; i < N; i++)
    largest = fmax(largest, fabs(y[i]-4.5f));
  std::cout << "Largest error: " << largest << ", last value: " << y[N-1] << std::endl;
  cudaFree(x);
  cudaFree(y);
  return 0;
}
