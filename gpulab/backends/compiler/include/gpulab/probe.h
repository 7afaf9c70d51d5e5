// Spells a function's parameter types as integers in a template's name, which NVRTC will tell.
// This is how gpulab learns the signature of a kernel that clang cannot compile.
#pragma once

struct __half;

namespace gpulab {
template <long long... Numbers> struct numbers {};
template <class Description> __global__ void probe() {}

// What a value is made of: a letter for the kind of number, its size, and how many there are.
template <char Kind, int Size, int Count> struct made_of {
    static constexpr int kind = Kind, size = Size, count = Count;
};
template <class T> GPULAB_INLINE constexpr char kind_of() {
    if constexpr (std::is_same_v<T, bool>) return 'b';
    else if constexpr (std::is_floating_point_v<T>) return 'f';
    else if constexpr (std::is_integral_v<T>) return T(-1) < T(0) ? 'i' : 'u';
    else if constexpr (__is_enum(T)) return kind_of<__underlying_type(T)>();
    else return '?';
}
template <class T, class = void> struct size_of { static constexpr int value = 0; };  // incomplete
template <class T> struct size_of<T, decltype(void(sizeof(T)))> {
    static constexpr int value = sizeof(T);
};

template <class T> struct value : made_of<kind_of<T>(), size_of<T>::value, 1> {};
template <> struct value<void> : made_of<'?', 0, 1> {};
template <> struct value<__half> : made_of<'f', 2, 1> {};
template <class T> struct value<T*> : made_of<'u', 8, 1> {};
template <class T, size_t N>
struct value<T[N]> : made_of<value<T>::kind, value<T>::size, value<T>::count * N> {};

#define GPULAB_PROBE_VECTORS(name, T)                   \
    template <> struct value<name##1> : value<T[1]> {}; \
    template <> struct value<name##2> : value<T[2]> {}; \
    template <> struct value<name##3> : value<T[3]> {}; \
    template <> struct value<name##4> : value<T[4]> {};
// clang-format off
GPULAB_PROBE_VECTORS(char, signed char) GPULAB_PROBE_VECTORS(uchar, unsigned char)
GPULAB_PROBE_VECTORS(short, short) GPULAB_PROBE_VECTORS(ushort, unsigned short)
GPULAB_PROBE_VECTORS(int, int) GPULAB_PROBE_VECTORS(uint, unsigned)
GPULAB_PROBE_VECTORS(long, long) GPULAB_PROBE_VECTORS(ulong, unsigned long)
GPULAB_PROBE_VECTORS(longlong, long long) GPULAB_PROBE_VECTORS(ulonglong, unsigned long long)
GPULAB_PROBE_VECTORS(float, float) GPULAB_PROBE_VECTORS(double, double)
// clang-format on

// Role 0 is a value, 1 a pointer, and 2 a pointer to const.
template <int Role, class T> struct in_role {
    using type = numbers<Role, value<T>::kind, value<T>::size, value<T>::count>;
};
template <class T> struct parameter : in_role<0, T> {};
template <class T> struct parameter<T*> : in_role<1, T> {};
template <class T> struct parameter<const T*> : in_role<2, T> {};
template <class T> struct parameter<volatile T*> : in_role<1, T> {};
template <class T> struct parameter<const volatile T*> : in_role<2, T> {};

// One flat list, because a mangled name abbreviates any type that comes twice.
template <class Done, class... Rest> struct joined { using type = Done; };
template <long long... Done, long long... Next, class... Rest>
struct joined<numbers<Done...>, numbers<Next...>, Rest...>
    : joined<numbers<Done..., Next...>, Rest...> {};

// For a kernel its parameters, and for a variable the pointer to it.
template <class Address> struct describe : parameter<Address> {};
template <class... Parameters>
struct describe<void (*)(Parameters...)>
    : joined<numbers<>, typename parameter<Parameters>::type...> {};
}  // namespace gpulab
