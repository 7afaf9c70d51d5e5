// Access patterns whose memory counters were read on an H100: see counters.json.
// Every kernel is launched with grid (2), block (64), and x and y of 65536 floats.
#define TID (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void contiguous(const float* x, float* y) { y[TID] = x[TID]; }
extern "C" __global__ void shifted(const float* x, float* y) { y[TID] = x[TID + 1]; }
extern "C" __global__ void stride2(const float* x, float* y) { y[TID] = x[2 * TID]; }
extern "C" __global__ void stride32(const float* x, float* y) { y[32 * TID] = x[32 * TID]; }
extern "C" __global__ void broadcast(const float* x, float* y) { y[TID] = x[blockIdx.x]; }
extern "C" __global__ void wide(const float* x, float* y) {
    reinterpret_cast<float4*>(y)[TID] = reinterpret_cast<const float4*>(x)[TID];
}
extern "C" __global__ void half_warp(const float* x, float* y) {
    if (threadIdx.x % 32 < 16) y[TID] = x[TID];
}

template <int STRIDE> __device__ void through_shared(const float* x, float* y) {
    __shared__ float s[64 * STRIDE];
    s[threadIdx.x * STRIDE] = x[TID];
    __syncthreads();
    y[TID] = s[(63 - threadIdx.x) * STRIDE];
}
extern "C" __global__ void banks1(const float* x, float* y) { through_shared<1>(x, y); }
extern "C" __global__ void banks2(const float* x, float* y) { through_shared<2>(x, y); }
extern "C" __global__ void banks32(const float* x, float* y) { through_shared<32>(x, y); }
extern "C" __global__ void banks33(const float* x, float* y) { through_shared<33>(x, y); }

// Vector accesses through casts of arrays, as fast matmuls make them.
extern "C" __global__ void cast_arrays(const float* x, float* y) {
    __shared__ __align__(16) float s[64 * 4];
    __align__(16) float own[4];
    reinterpret_cast<float4*>(&s[threadIdx.x * 4])[0] = reinterpret_cast<const float4*>(x)[TID];
    __syncthreads();
    *(float4*)own = reinterpret_cast<float4&>(s[(63 - threadIdx.x) * 4]);
    y[TID] = own[0] + own[1] + own[2] + own[3];
}

// Not measured: a GPU's compiler would keep these values in registers.
extern "C" __global__ void parked_in_global(const float* x, float* y) {
    y[TID] = 2 * x[TID] + 1;
    y[TID] = y[TID] / (1 + expf(-y[TID]));
}
extern "C" __global__ void parked_in_shared(const float* x, float* y) {
    __shared__ float2 s[64];
    s[threadIdx.x] = make_float2(0, 0);
    s[threadIdx.x] = make_float2(x[TID], x[TID]);
    y[TID] = s[threadIdx.x].x;
}
