// The tile loader moves an operand's tiles from global to shared memory, by way of registers. Its
// load and its store are separate calls, so that arithmetic between them hides the load's latency.
//
// Neighbouring threads load neighbouring vectors, so the loads coalesce. In shared memory a tile is
// always [k][mn], so a K-major one is transposed on the way. With BK = 8 and vectors of 4, these
// threads move each element:
//
//       global memory, K-major              shared memory
//             k ->                                mn ->
//       mn    0 0 0 0 1 1 1 1               k     0 2 4 ...    (k = 0 to 3)
//       |     2 2 2 2 3 3 3 3               |     1 3 5 ...    (k = 4 to 7)
//       v     4 4 4 4 5 5 5 5               v
#pragma once
#include "../array/numbers.cuh"
#include "operands.cuh"
#include "tiling.cuh"

// EXTENT is BM for a, and BN for b.
template <class Operand, int EXTENT> struct TileLoader {
    static constexpr bool K_MAJOR = Operand::K_MAJOR;
    static constexpr int WIDTH = Operand::VECTOR_WIDTH;
    static constexpr int LOADS = EXTENT * BK / WIDTH / THREADS;  // per thread and tile
    static_assert(LOADS * THREADS * WIDTH == EXTENT * BK,
                  "every thread must load an equal share of a tile");
    typename Operand::Iterator iterators[LOADS];
    AlignedVector<typename Operand::Element, WIDTH> registers[LOADS];

    // Where this thread's load number i starts in the tile.
    __device__ static unsigned offset(int i) { return (i * THREADS + threadIdx.x) * WIDTH; }
    __device__ static int mn_of(int i) { return K_MAJOR ? offset(i) / BK : offset(i) % EXTENT; }
    __device__ static int k_of(int i) { return K_MAJOR ? offset(i) % BK : offset(i) / EXTENT; }

    // The first tile starts at (mn, k).
    __device__ TileLoader(const Operand& operand, int mn, int k) {
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            iterators[i] = operand.advance(operand.iterator(mn + mn_of(i)), k + k_of(i));
    }

    // The residue is the last tile along K, which may be partial. It starts `k_offset` beyond the
    // first, and has `length` values of k.
    __device__ void load_residue(const Operand& operand, int k_offset, int length) {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            registers[i] = {};  // beyond the end, zeros add nothing to a sum
            if (k_of(i) < length)
                registers[i] = operand.load(operand.advance(iterators[i], k_offset));
        }
    }

    // Advancing an iterator costs far fewer instructions than working out its address anew.
    __device__ void load_next(const Operand& operand) {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            registers[i] = operand.load(iterators[i]);
            iterators[i] = operand.advance(iterators[i], BK);
        }
    }

    template <class T, int PITCH> __device__ void store(T (*tile)[PITCH]) const {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            AlignedVector<T, WIDTH> values;
#pragma unroll
            for (int n = 0; n < WIDTH; n++) {
                values.at[n] = convert<T>(registers[i].at[n]);
                if (K_MAJOR) tile[k_of(i) + n][mn_of(i)] = values.at[n];
            }
            if (!K_MAJOR) vector_at<WIDTH>(&tile[k_of(i)][mn_of(i)]) = values;
        }
    }
};
