// Reads a PPM image, converts it to grey, writes a PGM image, and shows the file.
#include <stdio.h>
#include <stdlib.h>

__global__ void toGrey(const uchar3 *rgb, unsigned char *grey, int width, int height) {
    int col = threadIdx.x + blockIdx.x * blockDim.x, row = threadIdx.y + blockIdx.y * blockDim.y;
    if (col < width && row < height) {
        uchar3 p = rgb[row * width + col];
        grey[row * width + col] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
    }
}

int main(int argc, char *argv[]) {
    FILE *f = argc == 3 ? fopen(argv[1], "r") : NULL;
    int w, h;
    if (!f || fscanf(f, "P3 %d %d 255", &w, &h) != 2) {
        printf("Cannot read the image\n");
        exit(-1);
    }
    uchar3 *rgb = (uchar3 *)malloc(w * h * sizeof(uchar3)), *d_rgb;
    unsigned char *grey = (unsigned char *)malloc(w * h), *d_grey;
    for (int i = 0; i < w * h; i++)
        if (fscanf(f, "%hhu %hhu %hhu", &rgb[i].x, &rgb[i].y, &rgb[i].z) != 3) return 1;
    fclose(f);
    cudaMalloc(&d_rgb, w * h * sizeof(uchar3));
    cudaMalloc(&d_grey, w * h);
    cudaMemcpy(d_rgb, rgb, w * h * sizeof(uchar3), cudaMemcpyHostToDevice);
    const dim3 block = {16, 16};
    toGrey<<<1, block>>>(d_rgb, d_grey, w, h);
    cudaMemcpy(grey, d_grey, w * h, cudaMemcpyDeviceToHost);

    f = fopen(argv[2], "w+");
    fprintf(f, "P2\n%d %d\n255\n", w, h);
    for (int i = 0; i < w * h; i++) fprintf(f, "%d%c", grey[i], (i + 1) % w ? ' ' : '\n');
    rewind(f);
    for (char line[80]; fgets(line, sizeof line, f);) fputs(line, stdout);
    fclose(f);
    cudaFree(d_rgb);
    cudaFree(d_grey);
}
