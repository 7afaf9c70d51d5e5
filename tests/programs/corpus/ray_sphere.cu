// Shades a sphere with a small vector class, and prints a few of its pixels.
#include <iostream>

class vec3 {
public:
    float e[3];
    __host__ __device__ vec3() {}
    __host__ __device__ vec3(float x, float y, float z) : e{x, y, z} {}
    __host__ __device__ vec3 operator-(const vec3 &o) const { return vec3(e[0] - o.e[0], e[1] - o.e[1], e[2] - o.e[2]); }
    __host__ __device__ vec3 operator*(float t) const { return vec3(t * e[0], t * e[1], t * e[2]); }
    __host__ __device__ float dot(const vec3 &o) const { return e[0] * o.e[0] + e[1] * o.e[1] + e[2] * o.e[2]; }
    __host__ __device__ vec3 unit() const { return *this * (1.0f / std::sqrt(dot(*this))); }
};

std::ostream &operator<<(std::ostream &os, const vec3 &v) { return os << v.e[0] << " " << v.e[1] << " " << v.e[2]; }

__global__ void render(vec3 *fb, int nx, int ny, vec3 centre, float radius) {
    int i = threadIdx.x + blockIdx.x * blockDim.x, j = threadIdx.y + blockIdx.y * blockDim.y;
    if ((i >= nx) || (j >= ny)) return;
    vec3 ray = vec3((i + 0.5f) / nx - 0.5f, (j + 0.5f) / ny - 0.5f, -1).unit();
    float along = ray.dot(centre), gap = along * along - centre.dot(centre) + radius * radius;
    fb[j * nx + i] = gap < 0 ? vec3(0.5, 0.7, 1.0) : (ray * (along - sqrt(gap)) - centre).unit();
}

int main() {
    int nx = 60, ny = 60;
    std::cerr << "Rendering " << nx << "x" << ny << "\n";
    vec3 *fb;
    cudaMallocManaged((void **)&fb, nx * ny * sizeof(vec3));
    render<<<dim3(nx / 8 + 1, ny / 8 + 1), dim3(8, 8)>>>(fb, nx, ny, vec3(0, 0, -3), 1);
    cudaDeviceSynchronize();
    for (int k = 5; k < nx; k += 10) std::cout << fb[25 * nx + k] << "\n";
    cudaFree(fb);
    cudaDeviceReset();
}
