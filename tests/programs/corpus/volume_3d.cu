// A volume from cudaMalloc3D, copied with cudaMemcpy3D.
#include <stdio.h>

__global__ void label(cudaPitchedPtr volume, cudaExtent extent) {
    char *slice = (char *)volume.ptr + threadIdx.z * volume.pitch * extent.height;
    int *row = (int *)(slice + threadIdx.y * volume.pitch);
    row[threadIdx.x] += 100 * threadIdx.z + 10 * threadIdx.y + threadIdx.x;
}

int main() {
    int h[2][3][5];
    cudaExtent extent = make_cudaExtent(5 * sizeof(int), 3, 2);
    cudaPitchedPtr volume;
    cudaMalloc3D(&volume, extent);
    cudaMemset3D(volume, 0, extent);
    label<<<1, dim3(5, 3, 2)>>>(volume, extent);

    cudaMemcpy3DParms copy = {0};
    copy.srcPtr = volume;
    copy.dstPtr = make_cudaPitchedPtr(h, 5 * sizeof(int), 5, 3);
    copy.extent = extent;
    copy.kind = cudaMemcpyDeviceToHost;
    printf("%s\n", cudaGetErrorString(cudaMemcpy3D(&copy)));
    for (int z = 0; z < 2; z++)
        for (int y = 0; y < 3; y++) printf("%03d .. %03d\n", h[z][y][0], h[z][y][4]);
    cudaFree(volume.ptr);
}
