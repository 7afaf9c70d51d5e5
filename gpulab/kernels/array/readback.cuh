// Tells the host a count to which many blocks add, as soon as the last of them has. It is stored
// straight into the host's memory (zero-copy), so the host waits neither for a copy nor for the
// kernel's end. core/readback.py is the other side.
#pragma once

struct Readback {
    unsigned long long* tally;  // the sum so far, which starts at 0 and is left so; and the total
    volatile long long* host;

    // For one thread of each of `blocks` blocks. The sum's low bits count the blocks that have
    // added, so that one atomic does both, and no fence is needed between two.
    __device__ void add(unsigned long long count, unsigned blocks) const {
        if (blocks > 1) {
            int bits = 32 - __clz(blocks);
            unsigned long long mine = (count << bits) + 1, sum = atomicAdd(tally, mine) + mine;
            count = sum >> bits;
            if (sum - (count << bits) < blocks) return;
            atomicExch(tally, 0ull);
        }
        *host = count;
        tally[1] = count;
    }

    // For a later kernel.
    __device__ unsigned long long total() const { return tally[1]; }
};
