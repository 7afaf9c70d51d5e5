#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#define SOFTENING 1e-2f

__host__ __device__ inline float3 operator-(float4 a, float4 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }

__global__ void accelerate(const float4 *p, float3 *v, float dt, int n) {
  int i = blockDim.x * blockIdx.x + threadIdx.x;
  if (i >= n) return;
  for (int j = 0; j < n; j++) {
    float3 r = p[j] - p[i];
    float inverse = rsqrtf(r.x * r.x + r.y * r.y + r.z * r.z + SOFTENING);
    float pull = dt * p[j].w * inverse * inverse * inverse;
    v[i].x += pull * r.x; v[i].y += pull * r.y; v[i].z += pull * r.z;
  }
}

__global__ void move(float4 *p, const float3 *v, float dt, int n) {
  int i = blockDim.x * blockIdx.x + threadIdx.x;
  if (i < n) { p[i].x += v[i].x * dt; p[i].y += v[i].y * dt; p[i].z += v[i].z * dt; }
}

int main(int argc, char **argv) {
  int n = 16, steps = 1;
  for (int option; (option = getopt(argc, argv, "n:s:")) != -1;) {
    if (option == 'n') n = atoi(optarg);
    if (option == 's') steps = strtol(optarg, NULL, 10);
  }
  float4 *h = (float4 *)malloc(n * sizeof(float4)), *p;
  float3 *v;
  for (int i = 0; i < n; i++) h[i] = make_float4(cosf(i), sinf(i), 1 + i * 0.05f, 1.f);
  cudaMalloc(&p, n * sizeof(float4));
  cudaMalloc(&v, n * sizeof(float3));
  cudaMemcpy(p, h, n * sizeof(float4), cudaMemcpyHostToDevice);
  cudaMemset(v, 0, n * sizeof(float3));
  struct timespec t0, t1;
  clock_gettime(CLOCK_MONOTONIC, &t0);
  for (int s = 0; s < steps; s++) {
    accelerate<<<(n + 31) / 32, 32>>>(p, v, 0.02f, n);
    move<<<(n + 31) / 32, 32>>>(p, v, 0.02f, n);
  }
  cudaMemcpy(h, p, n * sizeof(float4), cudaMemcpyDeviceToHost);
  clock_gettime(CLOCK_MONOTONIC, &t1);
  printf("%d bodies, %d steps: the first is at (%.4f, %.4f, %.4f)\n", n, steps, h[0].x, h[0].y, h[0].z);
  printf("%.3f ms\n", (t1.tv_sec - t0.tv_sec) * 1e3 + (t1.tv_nsec - t0.tv_nsec) / 1e6);
  free(h); cudaFree(p); cudaFree(v);
}
