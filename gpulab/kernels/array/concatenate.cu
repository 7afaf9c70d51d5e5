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

template <class Word, int MOST>
__global__ void concatenate(Parts<Word, MOST> parts, Word* out, long long out_stride) {
    Part<Word> part = parts.at[blockIdx.y];
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < part.size;
         i += gridDim.x * blockDim.x) {
        int row = part.cols.divide(i), col = i - row * part.cols.value;
        out[row * out_stride + part.first_col + col] = part.words[i];
    }
}
