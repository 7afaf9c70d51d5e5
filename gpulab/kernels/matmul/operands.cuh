// Where the operands of a matrix product come from, and where its sums go.
//
// An operand is a set of lines (the rows of a, or the columns of b) that run along k. It has
//   ALONG_K          whether its neighbours in memory lie along k, or across the lines;
//   WIDTH            how many such neighbours one load fetches;
//   line(i)          the place where line i starts, in whatever form suits it;
//   skip(line, k)    the place k elements further on;
//   fetch(line)      the WIDTH elements that start at a place;
//   at(line)         for tensor cores only: their address, or null if they are zeros.
#pragma once
#include "../array/operations.cuh"
#include "../array/aligned_vector.cuh"

// An operand that lies in memory as it is, in either order.
template <class T, bool K_IS_FASTEST, int N> struct Matrix {
    static constexpr bool ALONG_K = K_IS_FASTEST;
    static constexpr int WIDTH = N;
    using Element = T;
    using Line = const T*;
    const T* first;
    long long stride;
    int lines;

    __device__ Line line(int i) const {
        // Past the edge any line will do, since those sums are never stored. But many threads that
        // ask for the same one queue up for it.
        i = i < lines ? i : ALONG_K ? i % lines : 0;
        return first + (ALONG_K ? i * stride : i);
    }
    __device__ Line skip(Line line, int k) const { return line + (ALONG_K ? k : k * stride); }
    __device__ const T* at(Line line) const {
        __builtin_assume(line != nullptr);  // which spares the caller its test
        return line;
    }
    __device__ AlignedVector<T, N> fetch(Line line) const { return vector_at<N>(line); }
};

// What becomes of the sums. Doing this before they leave the registers saves a pass over c.
template <class T, class Work, int N, class Activation = Positive> struct Result {
    static constexpr int WIDTH = N;
    using Sum = Work;
    T* first;
    long long stride;
    int rows, cols;
    Sum alpha, beta;
    const T* bias;  // one per column, or null

    template <int COUNT>
    __device__ void store(int row, int col, AlignedVector<Sum, COUNT> sums) const {
        AlignedVector<T, COUNT> values = {}, biases = {};
        AlignedVector<T, COUNT>& target = vector_at<COUNT>(first + row * stride + col);
        bool adds_c = !(beta == Sum{});  // otherwise c may hold anything, even NaN
        if (adds_c) values = target;
        if (bias) biases = vector_at<COUNT>(bias + col);
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            Sum value = alpha * sums.at[i] + convert<Sum>(biases.at[i]);
            values.at[i] = convert<T>(
                Activation{}(adds_c ? Sum(value + beta * convert<Sum>(values.at[i])) : value));
        }
        target = values;
    }
};

// A symmetric c takes half the work: only its upper triangle is computed, and then stored twice.
template <class C> struct Mirrored {
    static constexpr int WIDTH = 1;
    using Sum = typename C::Sum;
    C c;
    int rows, cols;

    __device__ void store(int row, int col, AlignedVector<Sum, 1> sum) const {
        if (col >= row) c.store(row, col, sum);
        if (col > row) c.store(col, row, sum);
    }
};
template <class C> constexpr bool is_mirrored = false;
template <class C> constexpr bool is_mirrored<Mirrored<C>> = true;
