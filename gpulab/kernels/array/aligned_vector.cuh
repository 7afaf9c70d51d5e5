// N consecutive elements, aligned so that one vectorised access of up to 16 bytes moves them.
#pragma once

template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) AlignedVector {
    T at[N];
};
template <int N, class T> __device__ AlignedVector<T, N>& vector_at(T* first) {
    return *reinterpret_cast<AlignedVector<T, N>*>(first);
}
template <int N, class T> __device__ AlignedVector<T, N> vector_at(const T* first) {
    return *reinterpret_cast<const AlignedVector<T, N>*>(first);
}
