// Managed memory with advice and prefetching, for old and new toolkits.
#include <stdio.h>

void prefetch(const void *p, size_t size, int device) {
#if CUDART_VERSION >= 13000
  cudaMemLocation where = {};
  where.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  where.id = device == cudaCpuDeviceId ? 0 : device;
  cudaMemAdvise(p, size, cudaMemAdviseSetPreferredLocation, where);
  cudaMemPrefetchAsync(p, size, where, 0);
#else
  cudaMemAdvise(p, size, cudaMemAdviseSetPreferredLocation, device);
  cudaMemPrefetchAsync(p, size, device);
#endif
}

__global__ void logistic(double *x, int N) {
  for (int i = threadIdx.x + blockIdx.x * blockDim.x; i < N; i += blockDim.x * gridDim.x)
    x[i] = 1 / (1 + exp(-x[i]));
}

int main() {
  int deviceId, numberOfSMs;
  cudaGetDevice(&deviceId);
  cudaDeviceGetAttribute(&numberOfSMs, cudaDevAttrMultiProcessorCount, deviceId);
  const int N = 2 << 13;
  double *x;
  cudaMallocManaged(&x, N * sizeof(double), cudaMemAttachGlobal);
  for (int i = 0; i < N; ++i) x[i] = (i - N / 2) * 1e-3;
  prefetch(x, N * sizeof(double), deviceId);
  logistic<<<2 * numberOfSMs, 128>>>(x, N);
  prefetch(x, N * sizeof(double), cudaCpuDeviceId);
  cudaError_t asyncErr = cudaDeviceSynchronize();
  if (asyncErr != cudaSuccess) printf("Error: %s\n", cudaGetErrorString(asyncErr));
  printf("%.8f %.8f %.8f\n", x[0], x[N / 2], x[N - 1]);
  cudaFree(x);
}
