// Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). It scrambles a counter with a key, so every
// thread works out its own random numbers, and no state has to be kept or shared.
#pragma once

__device__ uint4 philox(uint4 counter, uint2 key) {
#pragma unroll
    for (int round = 0; round < 10; round++) {
        unsigned long long low = 0xD2511F53ull * counter.x, high = 0xCD9E8D57ull * counter.z;
        counter = {unsigned(high >> 32) ^ counter.y ^ key.x, unsigned(high),
                   unsigned(low >> 32) ^ counter.w ^ key.y, unsigned(low)};
        key = {key.x + 0x9E3779B9u, key.y + 0xBB67AE85u};
    }
    return counter;
}

// In [0, 1), from as many bits as the type holds exactly. With more, rounding could give 1.
template <class T> __device__ T unit_interval(unsigned high, unsigned low) {
    if constexpr (sizeof(T) == 4) return (high >> 8) * 0x1p-24f;
    else return (((unsigned long long)high << 32 | low) >> 11) * 0x1p-53;
}
