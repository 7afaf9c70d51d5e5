// What the sort moves about: a value's rank as an unsigned number, and its place in its row.
// No two entries of a row are equal, which makes any sort of them stable.
#pragma once
#include "../array/numbers.cuh"

using Wide = unsigned long long;

// Unsigned numbers in the order of NumPy's sort: the two zeros are equal, and every NaN is last.
__device__ unsigned key_of(float x) {
    unsigned bits = x == 0 ? 0 : __float_as_uint(x), sign = 1u << 31;
    return x != x ? ~0u : bits & sign ? ~bits : bits | sign;
}
__device__ Wide key_of(double x) {
    Wide bits = x == 0 ? 0 : __double_as_longlong(x), sign = 1ull << 63;
    return x != x ? ~0ull : bits & sign ? ~bits : bits | sign;
}
__device__ unsigned key_of(__half x) { return key_of(__half2float(x)); }
__device__ unsigned key_of(int x) {
    return x ^ (1u << 31);
}  // smaller integers are promoted to this
__device__ unsigned key_of(unsigned x) { return x; }
__device__ Wide key_of(long long x) { return x ^ (1ull << 63); }
__device__ Wide key_of(Wide x) { return x; }

struct alignas(8) ShortEntry {
    unsigned place, key;
    __device__ bool operator>(ShortEntry b) const {
        return (Wide(key) << 32 | place) > (Wide(b.key) << 32 | b.place);
    }
};
struct alignas(16) LongEntry {
    Wide place, key;
    __device__ bool operator>(LongEntry b) const {
        return key > b.key || (key == b.key && place > b.place);
    }
};
template <bool IS_LONG> struct EntryOf { using Type = ShortEntry; };
template <> struct EntryOf<true> { using Type = LongEntry; };

// The rows of x, seen as one long list of entries. Each row is padded to `pieces` pieces of 2^bits
// entries, and each piece is sorted by itself. A whole sort has one piece per row. A search for the
// smallest few has many, keeps the first `keep` of each, and then searches among those.
template <class T> struct Rows {
    using Entry = typename EntryOf<sizeof(T) == 8>::Type;
    const T* x;
    const long long* labels;  // what to report as the index of each element; if null, its place
    T* values;
    long long* indices;  // may be null
    size_t rows;
    unsigned length, pieces, bits, keep, kept_per_row;

    __device__ size_t row_of(size_t i) const {
        return pieces == 1 ? i >> bits : (i >> bits) / pieces;
    }
    __device__ unsigned piece_of(size_t i) const { return (i >> bits) - row_of(i) * pieces; }
    __device__ unsigned rank_of(size_t i) const { return i & ((1u << bits) - 1); }

    __device__ Entry load(size_t i) const {
        size_t row = row_of(i);
        unsigned place = (piece_of(i) << bits) + rank_of(i);
        Entry entry = {place, ~decltype(Entry::key)(0)};  // padding goes to the very end
        if (row < rows && place < length) entry.key = key_of(x[row * length + place]);
        return entry;
    }

    __device__ void deliver(size_t i, Entry entry) const {
        size_t row = row_of(i);
        if (row >= rows || entry.place >= length || rank_of(i) >= keep) return;
        size_t from = row * length + entry.place,
               to = row * kept_per_row + piece_of(i) * keep + rank_of(i);
        values[to] = x[from];
        if (indices) indices[to] = labels ? labels[from] : entry.place;
    }
};
