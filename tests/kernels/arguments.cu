#include <cuda_fp16.h>

__global__ void saxpy(const float* x, float* y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
__global__ void count_up(int* out, int n) {
    if (threadIdx.x < n) out[threadIdx.x] = threadIdx.x;
}
__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded(int* out) {
    __shared__ int s[1000];
    s[threadIdx.x] = 1;
    __syncthreads();
    *out = s[*out];
}

enum class Colour : short { red, green };
__global__ void scalars(double* out, bool a, char b, double c, unsigned char d, size_t e, __half f,
                        Colour g) {
    double values[] = {double(a), double(b), c, double(d), double(e), double(float(f)), double(g)};
    for (int i = 0; i < 7; i++) out[i] = values[i];
}
__global__ void vector_after_pointer(int* out, int4 v) {
    out[0] = v.x, out[1] = v.y, out[2] = v.z, out[3] = v.w;
}
__global__ void complex_scale(float2* z, float2 by) {
    float2 v = z[threadIdx.x];
    z[threadIdx.x] = {v.x * by.x - v.y * by.y, v.x * by.y + v.y * by.x};
}

struct Tag { char letter; };
struct Particle : Tag {
    double mass;
    float2 speed;
    short history[3];
};
__global__ void by_value(char first, Particle p, double* out) {
    p.history[threadIdx.x] += 1;  // its own copy
    out[0] = first + p.letter, out[1] = p.mass, out[2] = p.speed.y,
    out[3] = p.history[0] + p.history[2];
}
struct Point {
    int id;
    double weight;
};
__global__ void weigh(Point* points) { points[threadIdx.x].weight *= points[threadIdx.x].id; }

typedef struct {
    int width;
    float* elements;
} Matrix;
__global__ void double_it(const Matrix in, Matrix out) {
    if (threadIdx.x < in.width) out.elements[threadIdx.x] = 2 * in.elements[threadIdx.x];
}
__global__ void firsts(const float* const* arrays, float* out) {
    out[threadIdx.x] = *arrays[threadIdx.x];
}
__global__ void write_then_read(int* a, const int* b) { a[0] = 5, a[1] = b[0]; }
__global__ void is_null(const void* pointer, int* out) { *out = !pointer; }
