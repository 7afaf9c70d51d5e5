// std::array, for both compilers. It is not in standard.h, since many people call a variable
// `array`.
#pragma once

namespace std {
template <class T, size_t N> struct array {
    using value_type = T;
    T elements[N];

    GPULAB_INLINE constexpr size_t size() const { return N; }
    GPULAB_INLINE constexpr void fill(const T& value) {
        for (T& element : elements) element = value;
    }

#define GPULAB_ARRAY_ACCESS(qualifier)                                                          \
    GPULAB_INLINE constexpr qualifier T& operator[](size_t i) qualifier { return elements[i]; } \
    GPULAB_INLINE constexpr qualifier T& front() qualifier { return elements[0]; }              \
    GPULAB_INLINE constexpr qualifier T& back() qualifier { return elements[N - 1]; }           \
    GPULAB_INLINE constexpr qualifier T* data() qualifier { return elements; }                  \
    GPULAB_INLINE constexpr qualifier T* begin() qualifier { return elements; }                 \
    GPULAB_INLINE constexpr qualifier T* end() qualifier { return elements + N; }
    GPULAB_ARRAY_ACCESS()
    GPULAB_ARRAY_ACCESS(const)
};
}  // namespace std
