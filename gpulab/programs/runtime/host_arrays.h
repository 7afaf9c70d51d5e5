// The bounds of the host's own arrays, by which `check` finds a copy that is too long for one.
#pragma once

#include <stdint.h>

namespace host_arrays {

struct Extent { uint64_t start, size, line, age; };

// A block from malloc or new may push out an older one, which then goes unchecked.
constexpr int SLOTS = 4096;
inline Extent blocks[SLOTS];
inline uint64_t block_count;
inline bool is_busy;

// The variables that are arguments of the call that this thread is about to make.
inline thread_local Extent variables[2];

struct Guard {
    Guard() {
        while (__atomic_test_and_set(&is_busy, __ATOMIC_ACQUIRE)) {}
    }
    ~Guard() { __atomic_clear(&is_busy, __ATOMIC_RELEASE); }
};

inline Extent& slot_of(uint64_t start) { return blocks[start / 16 % (SLOTS - 3)]; }

inline void allocated(uint64_t start, uint64_t size, uint64_t line) {
    Guard guard;
    slot_of(start) = {start, size, line, ++block_count};
}

inline void freed(uint64_t start) {
    Guard guard;
    if (slot_of(start).start == start) slot_of(start) = {};
}

// Of size 0 if there is none. The C++ library frees some blocks unseen, so the newest counts.
inline Extent around(uint64_t address) {
    for (Extent& each : variables)
        if (address - each.start < each.size) return each;
    Guard guard;
    Extent found = {};
    for (Extent& each : blocks)
        if (address - each.start < each.size && each.age > found.age) found = each;
    return found;
}

}  // namespace host_arrays
