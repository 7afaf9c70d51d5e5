#include <stdio.h>

#define imin(a,b) (a<b?a:b)
#define TRY( err ) (stopOnError( err, __FILE__, __LINE__ ))
static void stopOnError( cudaError_t err, const char *file, int line ) {
    if (err) { printf( "%s in %s at line %d\n", cudaGetErrorString( err ), file, line ); exit( 1 ); }
}

const int N = 9 * 1024;
const int threads = 128;
const int blocks = imin( 16, (N+threads-1) / threads );

__global__ void dot( float *a, float *b, float *partial ) {
    __shared__ float cache[threads];
    float mine = 0;
    for (int tid = threadIdx.x + blockIdx.x * blockDim.x; tid < N; tid += blockDim.x * gridDim.x)
        mine += a[tid] * b[tid];
    cache[threadIdx.x] = mine;
    __syncthreads();
    int i = blockDim.x/2;
    while (i != 0) {
        if (threadIdx.x < i) cache[threadIdx.x] += cache[threadIdx.x + i];
        __syncthreads();
        i /= 2;
    }
    if (threadIdx.x == 0) partial[blockIdx.x] = cache[0];
}

int main( void ) {
    static float a[N], b[N];
    float partial[blocks], *dev_a, *dev_b, *dev_partial;
    for (int i=0; i<N; i++) { a[i] = i; b[i] = 1.0f / (i + 1); }
    TRY( cudaMalloc( (void**)&dev_a, sizeof a ) );
    TRY( cudaMalloc( (void**)&dev_b, sizeof b ) );
    TRY( cudaMalloc( (void**)&dev_partial, sizeof partial ) );
    TRY( cudaMemcpy( dev_a, a, sizeof a, cudaMemcpyHostToDevice ) );
    TRY( cudaMemcpy( dev_b, b, sizeof b, cudaMemcpyHostToDevice ) );
    dot<<<blocks,threads>>>( dev_a, dev_b, dev_partial );
    TRY( cudaMemcpy( partial, dev_partial, sizeof partial, cudaMemcpyDeviceToHost ) );
    float c = 0;
    for (int i=0; i<blocks; i++) c += partial[i];
    printf( "a . b = %.6g\n", c );
    TRY( cudaFree( dev_a ) );
    TRY( cudaFree( dev_b ) );
    TRY( cudaFree( dev_partial ) );
}
