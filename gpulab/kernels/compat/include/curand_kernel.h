// The common part of cuRAND's device API. The distributions are cuRAND's, but the numbers are not:
// every kind of state is a Philox counter here.
#pragma once
#include "../../array/philox.cuh"

extern "C++" {  // SourceModule puts extern "C" around a source

// As large as cuRAND's XORWOW state, since programs allocate 48 bytes for each.
struct curandStateXORWOW { unsigned long long seed, sequence, position, unused[3]; };
typedef curandStateXORWOW curandStateXORWOW_t, curandState, curandState_t;
typedef curandState curandStateMRG32k3a, curandStateMRG32k3a_t;
typedef curandState curandStatePhilox4_32_10, curandStatePhilox4_32_10_t;

__device__ inline void curand_init(unsigned long long seed, unsigned long long sequence,
                                   unsigned long long offset, curandState* state) {
    *state = {seed, sequence, offset, {}};
}
__device__ inline void skipahead(unsigned long long n, curandState* state) { state->position += n; }
__device__ inline void skipahead_sequence(unsigned long long n, curandState* state) {
    state->sequence += n;
}

__device__ inline uint4 curand4(curandState* state) {
    unsigned long long position = state->position++, sequence = state->sequence, seed = state->seed;
    return philox({unsigned(position), unsigned(position >> 32), unsigned(sequence),
                   unsigned(sequence >> 32)},
                  {unsigned(seed), unsigned(seed >> 32)});
}
__device__ inline unsigned curand(curandState* state) { return curand4(state).x; }

// In (0, 1], so that a logarithm is safe.
__device__ inline float curand_uniform(curandState* state) {
    return 1 - unit_interval<float>(curand(state), 0);
}
__device__ inline double curand_uniform_double(curandState* state) {
    uint4 bits = curand4(state);
    return 1 - unit_interval<double>(bits.x, bits.y);
}

// By the method of Box and Muller.
__device__ inline double2 curand_normal2_double(curandState* state) {
    uint4 bits = curand4(state);
    double radius = sqrt(-2 * log(1 - unit_interval<double>(bits.x, bits.y)));
    double angle = 2 * M_PI * unit_interval<double>(bits.z, bits.w);
    return {radius * cos(angle), radius * sin(angle)};
}
__device__ inline float2 curand_normal2(curandState* state) {
    double2 pair = curand_normal2_double(state);
    return {float(pair.x), float(pair.y)};
}
__device__ inline double curand_normal_double(curandState* state) {
    return curand_normal2_double(state).x;
}
__device__ inline float curand_normal(curandState* state) { return curand_normal_double(state); }
__device__ inline double curand_log_normal_double(curandState* state, double mean,
                                                  double deviation) {
    return exp(mean + deviation * curand_normal_double(state));
}
__device__ inline float curand_log_normal(curandState* state, float mean, float deviation) {
    return curand_log_normal_double(state, mean, deviation);
}
}
