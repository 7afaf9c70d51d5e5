// Precompiled, and read before a .cu file that includes one of these.
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>
#include <vector>

// nvcc's default is C++17, which can still read a word into a char*.
namespace std {
template <class Pointer>
    requires(__is_same(__remove_cvref(Pointer), char*))
istream& operator>>(istream& input, Pointer&& target) {
    if (string word; input >> word) target[word.copy(target, word.size())] = 0;
    return input;
}
}  // namespace std
