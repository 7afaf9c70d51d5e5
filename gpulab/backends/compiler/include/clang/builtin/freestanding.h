// What the language itself needs of the C and C++ libraries, for a source that is compiled without.
#pragma once

#define NULL __null
typedef long clock_t;

#define GPULAB_ASSERT(...) ((__VA_ARGS__) ? (void)0 : gpulab_assertion_failed(#__VA_ARGS__))
#define assert GPULAB_ASSERT

namespace std {
template <class T> struct remove_reference { using type = T; };
template <class T> struct remove_reference<T&> { using type = T; };
template <class T> struct remove_reference<T&&> { using type = T; };
template <class T> GPULAB_INLINE constexpr auto&& move(T&& x) {
    return static_cast<typename remove_reference<T>::type&&>(x);
}
template <class T> GPULAB_INLINE constexpr T&& forward(typename remove_reference<T>::type& x) {
    return static_cast<T&&>(x);
}

// For loops such as `for (int step : {1, 2, 4})`. The compiler fills in the two members.
template <class T> class initializer_list {
    const T* first = nullptr;
    size_t count = 0;

public:
    GPULAB_INLINE constexpr const T* begin() const { return first; }
    GPULAB_INLINE constexpr const T* end() const { return first + count; }
    GPULAB_INLINE constexpr size_t size() const { return count; }
};
}  // namespace std
