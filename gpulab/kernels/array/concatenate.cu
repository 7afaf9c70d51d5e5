// Puts several matrices side by side in one launch, since a launch for each would take longer than
// its copy. Their addresses travel among the arguments. A Word is any type of the right size.
// Launch: any block and any number of blocks along x; a row of blocks for each part.
#include "numbers.cuh"
#include "operands.cuh"

template <class Word> struct Part {
    const Word* words;  // in C order
    long long first_col;  // in `out`
    int size;
    Divisor<int> cols;
};

template <class Word, int MOST> struct Parts { Part<Word> at[MOST]; };

constexpr int ITEMS = 4;  // loads that a thread has in flight

// Without __grid_constant__, each thread may copy all of `parts` to local memory, to index it.
template <class Word, int MOST>
__global__ void concatenate(const __grid_constant__ Parts<Word, MOST> parts, Word* out,
                            long long out_stride) {
    const Part<Word>& part = parts.at[blockIdx.y];
    int step = blockDim.x, per_block = ITEMS * step;
    for (int first = blockIdx.x * per_block + threadIdx.x; first < part.size;
         first += gridDim.x * per_block) {
        Word words[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; n++) words[n] = part.words[min(first + n * step, part.size - 1)];
#pragma unroll
        for (int n = 0; n < ITEMS; n++) {
            int i = first + n * step, row = part.cols.divide(i), col = i - row * part.cols.value;
            if (i < part.size) out[row * out_stride + part.first_col + col] = words[n];
        }
    }
}
