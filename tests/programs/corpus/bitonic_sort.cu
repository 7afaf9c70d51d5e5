/*
 * Bitonic sort, one launch per step, against qsort. The exit status is 3 to show that it passes through.
 */
#include <stdlib.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#define COUNT 512

__global__ void sort_step(int *values, int j, int k)
{
  unsigned int i = threadIdx.x + blockDim.x * blockIdx.x, partner = i ^ j;
  if (partner > i && ((i & k) == 0) == (values[i] > values[partner])) {
    int kept = values[i];
    values[i] = values[partner];
    values[partner] = kept;
  }
}

int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void)
{
  int values[COUNT], sorted[COUNT], *dev_values, launches = 0;
  srand(time(NULL));
  for (int i = 0; i < COUNT; ++i) values[i] = rand() % 1000;
  cudaMalloc((void**) &dev_values, sizeof values);
  cudaMemcpy(dev_values, values, sizeof values, cudaMemcpyHostToDevice);
  for (int k = 2; k <= COUNT; k <<= 1)
    for (int j = k >> 1; j > 0; j >>= 1, launches++)
      sort_step<<<COUNT / 128, 128>>>(dev_values, j, k);
  cudaMemcpy(sorted, dev_values, sizeof values, cudaMemcpyDeviceToHost);
  cudaFree(dev_values);
  qsort(values, COUNT, sizeof(int), compare);
  printf("%d launches: %s\n", launches, memcmp(values, sorted, sizeof values) ? "NOT sorted" : "sorted");
  exit(3);
}
