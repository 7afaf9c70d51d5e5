#include <stdio.h>
#include <assert.h>

inline cudaError_t checkCuda(cudaError_t result)
{
  assert(result == cudaSuccess);
  return result;
}

const int TILE = 32;
const int ROWS = 8;

__global__ void transposeTiled(float *odata, const float *idata, int width, int height)
{
  __shared__ float tile[TILE][TILE+1];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  for (int r = threadIdx.y; r < TILE; r += ROWS)
    tile[r][threadIdx.x] = idata[(top+r)*width + left + threadIdx.x];
  __syncthreads();
  for (int r = threadIdx.y; r < TILE; r += ROWS)
    odata[(left+r)*height + top + threadIdx.x] = tile[threadIdx.x][r];
}

int main(int argc, char **argv)
{
  const int nx = 128, ny = 64, bytes = nx*ny*sizeof(float);
  float *in = (float*)malloc(bytes), *out = (float*)calloc(nx*ny, sizeof(float)), *d_in, *d_out;
  for (int i = 0; i < nx*ny; i++) in[i] = i * 0.5f;
  checkCuda( cudaMalloc(&d_in, bytes) );
  checkCuda( cudaMalloc(&d_out, bytes) );
  checkCuda( cudaMemcpy(d_in, in, bytes, cudaMemcpyHostToDevice) );
  checkCuda( cudaDeviceSetCacheConfig(cudaFuncCachePreferShared) );
  dim3 grid, block(TILE, ROWS);
  grid.x = nx/TILE;
  grid.y = ny/TILE;
  printf("grid: %d %d %d. block: %d %d %d\n", grid.x, grid.y, grid.z, block.x, block.y, block.z);
  transposeTiled<<<grid, block>>>(d_out, d_in, nx, ny);
  checkCuda( cudaMemcpy(out, d_out, bytes, cudaMemcpyDeviceToHost) );
  for (int y = 0; y < ny; y++)
    for (int x = 0; x < nx; x++) assert(out[x*ny + y] == in[y*nx + x]);
  printf("%12s%10.2f%10.2f\n", "transposed", out[1], out[ny]);
  checkCuda( cudaFree(d_in) );
  checkCuda( cudaFree(d_out) );
  free(in);
  free(out);
}
