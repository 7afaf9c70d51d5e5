// Neighbours that move in one access of up to 16 bytes, as float4 does for floats.
#pragma once

template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };
template <int N, class T> __device__ Pack<T, N>& pack_at(T* first) {
    return *reinterpret_cast<Pack<T, N>*>(first);
}
template <int N, class T> __device__ Pack<T, N> pack_at(const T* first) {
    return *reinterpret_cast<const Pack<T, N>*>(first);
}
