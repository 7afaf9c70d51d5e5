// Tells the host a count to which many blocks add, as soon as the last of them has. It is stored
// straight into the host's memory (zero-copy), so the host waits neither for a copy nor for the
// kernel's end. core/readback.py is the other side.
#pragma once

struct Tally {
    unsigned long long sum, total;  // `total` stays, for later kernels to read
    unsigned arrived;  // this and `sum` start at 0, and are left so
};

struct Readback {
    Tally* tally;
    volatile long long* host;

    // For one thread of each of `blocks` blocks.
    __device__ void add(unsigned long long count, unsigned blocks) const {
        if (count) {
            atomicAdd(&tally->sum, count);
            __threadfence();  // whoever sees this block's arrival must see its count too
        }
        if (atomicInc(&tally->arrived, blocks - 1) < blocks - 1) return;  // the last wraps it to 0
        __threadfence();
        *host = tally->total = atomicExch(&tally->sum, 0ull);
    }
};
